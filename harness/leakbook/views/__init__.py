"""Results as notebooks see them: each displays itself, has `to_frame`, and plots its series."""

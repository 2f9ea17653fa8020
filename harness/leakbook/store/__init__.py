"""What is kept on disk: saved runs and monitoring history."""

"""Text, charts, HTML and Markdown. It takes results, and measures nothing."""

"""The steps of an investigation. Each runs what it needs and returns data, which `views` shows."""

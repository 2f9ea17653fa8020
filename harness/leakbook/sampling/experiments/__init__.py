"""What a program is put through after its samples, to learn what they cannot show."""

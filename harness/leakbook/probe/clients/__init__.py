"""What runs beside a server to give it requests."""

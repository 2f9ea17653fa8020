"""Traffic of several routes: the relay that sees it, and the clients that send it."""

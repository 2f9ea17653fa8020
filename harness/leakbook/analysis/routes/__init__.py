"""Names the routes of a server, and says which of them feed a finding."""

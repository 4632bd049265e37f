"""The read-only page: what it remembers, how that is fed, and the server."""

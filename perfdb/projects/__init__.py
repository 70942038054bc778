"""Projects, their members and tokens, and who may do what."""

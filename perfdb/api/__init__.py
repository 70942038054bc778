"""The REST API. Views check who asks and what they sent, then call the rules in lower layers."""

"""People: joining and leaving projects, and signing in."""

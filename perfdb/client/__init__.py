"""The REST client, and what git and CI systems know about the revision under test."""

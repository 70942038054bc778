"""Kills each part of the service under load, and checks that nothing is lost or doubled."""

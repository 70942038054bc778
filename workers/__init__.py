"""Everything that runs on a benchmark host. It reaches the service over REST alone."""

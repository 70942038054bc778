"""The worker's side of a measurement: it drives benchmark processes, and builds entries."""

"""The worker's side of a measurement: it drives children, and turns their answers into entries."""

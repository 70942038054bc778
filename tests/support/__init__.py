"""What tests and benchmarks share: real servers, the service as processes, and sample runs."""

"""TensorFlow's `TestResults` and `BenchmarkEntries`. Importing this package imports protobuf."""

"""TensorFlow's `TestResults` and `BenchmarkEntries`. Importing this package imports protobuf."""

from perfdb.formats.tensorflow.export import export_json

__all__ = ["export_json"]

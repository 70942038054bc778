"""The built-in torch suites. They run in the interpreter under test, never in the worker."""

"""Getting the thing under test ready: the installed torch, a pip requirement or a git commit."""

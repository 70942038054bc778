"""Samples the stacks of both sides of an experiment, and says which functions and lines grew.

This happens in processes of its own, after the timing, and never changes a verdict.
"""

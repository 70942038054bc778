"""Compares runs: a candidate with its base, or any two runs, revisions or environments.

Only a comparison with enough data, and with nothing missing, is a pass.
"""

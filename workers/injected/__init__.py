"""Loaded by the Python processes that a suite starts: this folder is first on their PYTHONPATH.

They may be of any Python from 3.8, so these files import neither perfdb nor its dependencies.
"""

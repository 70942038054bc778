"""Saved pages of charts, and the charts of a search."""

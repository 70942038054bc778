"""Costs that could grow too fast, each at two sizes, ten times apart."""

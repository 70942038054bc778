"""The run document and its units: the one neutral type that every source is read into.

A document that is malformed is refused whole. A number that is well formed but unusable (NaN, a
negative time) fails that measurement alone, with the reason.
"""

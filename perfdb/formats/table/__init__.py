"""CSV as people write it: a row per measurement or per run, or a column per run."""

from perfdb.formats.table.layouts import read
from perfdb.formats.table.sheet import recognises

__all__ = ["read", "recognises"]

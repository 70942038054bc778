"""Readers that turn benchmark tools' files into run documents.

A format is recognised from its content. What a file leaves open (a unit, a direction, whether
1,234 is a thousand) comes from `ReadOptions`, or is reported; it is never guessed in silence.
"""

from perfdb.formats.options import ReadOptions
from perfdb.formats.reading import read_bytes, read_files

__all__ = ["ReadOptions", "read_bytes", "read_files"]

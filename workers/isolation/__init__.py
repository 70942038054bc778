"""Each side of an experiment measures its own code, and not the working tree's or the other side's.

What can be redirected to the side's checkout is. What cannot is refused, with its cause.
"""

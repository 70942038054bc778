"""Two revisions measured side by side, and the bisections and explanations built on that.

A round is one pair of fresh processes, and gives one value a side. Rounds are what the statistics
count, since two processes of the same code differ by more than their own samples show.
"""

"""CSV as people write it: a row per measurement or per run, or a column per run."""

"""Users' text in a CSV file."""

FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(cell: str) -> str:
    """With a leading `'` where a spreadsheet would run it."""
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_STARTS) else cell

"""Comparisons as Markdown that fits in a job summary or a pull request's comment."""

import re
from collections.abc import Callable
from urllib.parse import quote

from perfdb.measure.comparison import COLUMNS, Comparison, overall, worst_first
from perfdb.measure.experiments import Explanation

# GitHub refuses a comment of more than 65,535 characters. Counting bytes is safe everywhere.
MAX_BYTES = 60_000
MAX_SUITES = 20
MAX_CELL_CHARS = 300
MAX_SENTENCE_CHARS = 1_000
TABLE_HEAD = f"| {' | '.join(COLUMNS)} |\n|:--|--:|--:|--:|--:|:--|"
GROWTH_COLUMNS = {"time": "Own time", "growth": "Growth"}
SPECIAL = re.compile(r"[\\`*_\[\]|~$!]")


def to_markdown(comparisons: list[Comparison], ending: str = "") -> str:
    """`ending` is Markdown that the tables leave room for."""
    ordered = worst_first(comparisons)
    parts = [f"## Performance: {overall(comparisons)}"]
    shown = ordered[:MAX_SUITES]
    for index, comparison in enumerate(shown):
        room = (MAX_BYTES - sum(_size(part) for part in (*parts, ending))) // (len(shown) - index)
        if len(ordered) > 1:
            parts.append(f"### {code_span(comparison.suites or 'run')}: {comparison.verdict}")
        parts.append(suite_section(comparison, room))
    if len(ordered) > len(shown):
        parts.append(f"{len(ordered) - len(shown):,} more suites, none worse, are not shown.")
    return "\n\n".join(filter(None, [*parts, ending])) + "\n"


def explanation_markdown(label: str, explanation: Explanation) -> str:
    parts = []
    if profile := explanation.profile:
        parts.append(plain_text(profile.note or profile.basis, MAX_SENTENCE_CHARS))
        names = {"function": "Function", "source": "File"}
        parts.append(_growth_table(names, GROWTH_COLUMNS, profile.function_cells))
        names = {"source": "Line", "code": "Code"}
        parts.append(_growth_table(names, GROWTH_COLUMNS, profile.line_cells))
    names, numbers = {"op": "Op", "source": "Called at"}, {"calls": "Calls", "time": "Self time"}
    parts.append(_growth_table(names, numbers, [each.cells() for each in explanation.ops]))
    heading = f"### Where the time went in {code_span(label)}"
    return "\n\n".join([heading, *filter(None, parts)]) if any(parts) else ""


def _growth_table(
    names: dict[str, str], numbers: dict[str, str], listed: list[dict[str, str]]
) -> str:
    """`names` and `numbers` give the heading of each key of the cells."""
    lines = [[*names.values(), *numbers.values()], [":--"] * len(names) + ["--:"] * len(numbers)]
    for cells in listed:
        spans = [code_span(cells[key]) if cells[key].strip() else "" for key in names]
        lines.append(spans + [plain_text(cells[key]) for key in numbers])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if listed else ""


def suite_section(
    comparison: Comparison, room: int, chart_url: Callable[[int], str] | None = None
) -> str:
    """It takes about `room` bytes at most. `chart_url` gives the page of a series' id."""
    link = link_to("Full comparison", comparison.url) if comparison.url else ""
    sentences = [plain_text(sentence, MAX_SENTENCE_CHARS) for sentence in comparison.summary()]
    # A comparison of many suites can have notes on each.
    while len(sentences) > 1 and _size(" ".join([*sentences, link])) > room // 2:
        sentences.pop()
    if _size(" ".join([*sentences, link])) > room:
        sentences = [plain_text(comparison.summary()[0])]
    opening = " ".join([*sentences, link]).rstrip()
    lines = _table_lines(comparison, chart_url)
    room -= _size(opening) + _size(TABLE_HEAD)
    kept = []
    for line in lines:
        room -= _size(line)
        if room < 0:
            break
        kept.append(line)
    parts = [opening, "\n".join([TABLE_HEAD, *kept])] if kept else [opening]
    if len(kept) < len(lines):
        parts.append(f"{len(lines) - len(kept):,} more are in the full comparison.")
    return "\n\n".join(parts)


def _table_lines(comparison: Comparison, chart_url: Callable[[int], str] | None) -> list[str]:
    """What blocks the change comes first, so that it survives the cut."""
    ranked: list[tuple[int, list[str]]] = []
    for failed in comparison.failed:
        outcome = f"{failed.outcome}: {code_span(failed.error)}"
        ranked.append((0 if failed.newly else 5, failed.without_values(outcome)))
    for row in comparison.notable_rows:
        title, *cells = row.cells()
        before, after, change, *rest = map(plain_text, cells)
        if chart_url and row.series:
            change = link_to(change, chart_url(row.series))
        undecided = row.verdict == "inconclusive"
        rank = 1 if row.verdict == "worse" else 2 if row.doubtful else 4 if undecided else 6
        ranked.append((rank, [title, before, after, change, *rest]))
    ranked += [(3, case.without_values("missing")) for case in comparison.missing]
    for skipped in comparison.skipped:
        outcome = f"skipped: {code_span(skipped.reason)}" if skipped.reason else "skipped"
        ranked.append((5, skipped.without_values(outcome)))
    ranked.sort(key=lambda each: each[0])
    return [f"| {' | '.join([code_span(title), *cells])} |" for _, (title, *cells) in ranked]


def link_to(label: str, url: str) -> str:
    """`label` is Markdown."""
    return f"[{label}]({quote(url[:500], safe=':/?&=#%')})"


def code_span(text: str, *, in_table: bool = True) -> str:
    """A code span, in which no link, mention or tag is live."""
    text = one_line(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    # A table is split into cells before its spans are read, and a backslash could undo the escape.
    escaped = re.sub(r"(\\*)\|", lambda found: found[1] * 2 + r"\|", text) if in_table else text
    return f"{fence} {escaped} {fence}" if "`" in text else f"`{escaped}`"


def plain_text(text: str, max_chars: int = MAX_CELL_CHARS) -> str:
    escaped = SPECIAL.sub(r"\\\g<0>", one_line(text, max_chars))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return without_references(escaped)


def without_references(text: str) -> str:
    """A word joiner keeps mentions, references and addresses from becoming links, and a leading
    slash from being one of GitLab's commands."""
    return re.sub(r"[@#]|:(?=//)|www(?=\.)|^(?=/)", "\\g<0>\u2060", text)


def one_line(text: str, max_chars: int = MAX_CELL_CHARS) -> str:
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    return line if len(line) <= max_chars else f"{line[: max_chars - 1]}…"


def _size(text: str) -> int:
    return len(text.encode()) + 2

"""The one comment that a pull request gets, which is edited in place.

Hidden lines name its writer and commit, and divide it into a part for each suite. So CI jobs that
share no server can each add their own part.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from perfdb.client.forges.base import Comment, Forge
from perfdb.client.forges.http import ForgeRefused
from perfdb.client.markdown import MAX_BYTES, code_span, suite_section
from perfdb.measure.comparison import WORST_FIRST, ComparedCase, Comparison, GateVerdict
from perfdb.measure.display import format_case, short_commit

# About forty rows. The rest are one click away.
PART_BYTES = 8_000
MAX_PARTS = 50
PART_LINE = re.compile(rf"^<!-- part (\w+) ({'|'.join(WORST_FIRST)}) -->$", re.MULTILINE)


class Part(NamedTuple):
    key: str
    verdict: GateVerdict
    text: str


def part_of(comparison: Comparison, chart_url: Callable[[int], str] | None = None) -> Part:
    cases: list[ComparedCase] = [*comparison.rows, *comparison.missing, *comparison.new]
    cases += [*comparison.failed, *comparison.skipped]
    names = {(each.suite, each.environment, format_case(each.name, each.params)) for each in cases}
    # By its cases, so that shards of one suite are parts of their own, and a re-run is not.
    key = hashlib.sha256(repr(sorted(names)).encode()).hexdigest()[:12]
    heading = f"### {code_span(comparison.suites or 'run')}"
    if environments := ", ".join(sorted({each.environment for each in cases} - {"default", ""})):
        heading += f" in {code_span(environments)}"
    section = suite_section(comparison, PART_BYTES, chart_url)
    return Part(key, comparison.verdict, f"{heading}: {comparison.verdict}\n\n{section}")


def is_quiet(comparisons: Iterable[Comparison]) -> bool:
    """A pass in which nothing improved, and nothing had to be accepted."""
    return all(
        each.verdict == "pass"
        and not any(row.verdict == "better" and not row.accepted for row in each.rows)
        and not any(row.acceptance_id for row in each.rows)
        and not any(failed.acceptance_id for failed in each.failed)
        for each in comparisons
    )


class VerdictComment:
    """`writer` tells a project's comment from those of other projects, and of `perfdb ci`."""

    def __init__(self, forge: Forge, account: str, writer: str, pull: int, commit: str) -> None:
        self.forge, self.account, self.pull, self.commit = forge, account, pull, commit
        self.start = f"<!-- perfdb verdict {writer} "
        self.marker = f"{self.start}{commit} -->"

    def post(
        self, parts: Sequence[Part], *, quiet: bool, keep_others: bool, note: str = ""
    ) -> bool:
        """Whether anything was written. `keep_others` keeps the commit's parts that are there."""
        own = self._own_comments()
        current = [each for each in own if each.body.startswith(self.marker)]
        # The head is read last, so that a push that came meanwhile is seen.
        if not current and self.forge.pull(self.pull).head != self.commit:
            return False
        if keep_others:
            earlier = [part for each in current for part in _read_parts(each.body)]
            parts = list({part.key: part for part in (*earlier, *parts)}.values())
        body = self._write(parts, note)
        if not own:
            if not quiet:
                self.account = self.forge.add_comment(self.pull, body).author
            return not quiet
        first, *extra = own
        if changed := first.body != body:
            self.forge.edit_comment(self.pull, first.id, body)
        for each in extra:
            # Two jobs each made one at the same moment, and the other may have tidied up first.
            with suppress(ForgeRefused):
                self.forge.delete_comment(self.pull, each.id)
        return changed or bool(extra)

    def _own_comments(self) -> list[Comment]:
        """Anyone can copy the hidden line, so the author is checked too."""
        return sorted(
            each._replace(body=each.body.replace("\r\n", "\n").strip())
            for each in self.forge.comments(self.pull)
            if each.author == self.account and each.body.startswith(self.start)
        )

    def _write(self, parts: Sequence[Part], note: str) -> str:
        ordered = sorted(parts, key=lambda part: (WORST_FIRST.index(part.verdict), part.text))
        opening = f"At {code_span(short_commit(self.commit))}. {note}".rstrip()
        if len(ordered) > MAX_PARTS:
            opening += f" Only the worst {MAX_PARTS} suites are shown."
        blocks = [f"{self.marker}\n## Performance: {ordered[0].verdict}", opening]
        shown = [(f"<!-- part {p.key} {p.verdict} -->\n", p.text) for p in ordered[:MAX_PARTS]]
        room = MAX_BYTES - sum(len(block.encode()) + 2 for block in blocks)
        for index, (line, text) in enumerate(shown):
            # Each later suite keeps room for its heading.
            kept = sum(_size(later, _heading(rest)) for later, rest in shown[index + 1 :])
            text = text if _size(line, text) <= room - kept else _heading(text)
            if (room := room - _size(line, text)) >= 0:
                blocks.append(line + text)
        return "\n\n".join(blocks)


def _read_parts(body: str) -> list[Part]:
    _, *pieces = PART_LINE.split(body)
    found = zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    return [Part(key, cast(GateVerdict, verdict), text.strip()) for key, verdict, text in found]


def _heading(text: str) -> str:
    return text.partition("\n")[0]


def _size(line: str, text: str) -> int:
    return len(f"{line}{text}\n\n".encode())

"""Finds the part of a benchmark's name or params that is new in every run.

A suite that grows, is sharded or samples its cases also brings new names. What tells churn apart
is that the same case comes back once a run under yet another word, and that the word looks made by
a program: a hash, a temporary name, a time, or a number that counts up.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from perfdb.results.key_rules import mask

MIN_RUNS = 3
# Small numbers, and runs of one commit, are as likely to be shards, so they need more runs.
MIN_COUNTER_RUNS = 5
MIN_RUNS_OF_ONE_COMMIT = 10
MAX_PART_CHARS = 200
NAME = ""

# The names that Python's `tempfile` makes may have underscores anywhere.
WORD = re.compile(r"tmp\w{8}(?!\w)|[^\W_]+")
STARS = re.compile(r"\*(?:[_-]+\*)+")
GENERATED = re.compile(
    r"(?<![a-z])te?mp(?:\w{6}|[/\\.-])|/var/folders/|0x[0-9a-f]{6}|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d"
    r"|(?<![^\W_])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}(?![^\W_])",
    re.IGNORECASE,
)
# Such as `k3j9xq`, but not `resnet50`, `conv2d` or `128x64x32`.
SCRAMBLED = re.compile(r"(?![\dx]+$)(?=.{5})(?:.*[a-z]\d+[a-z]+\d|.*\d[a-z]+\d+[a-z])", re.I)
SECONDS_SINCE_1970 = re.compile(r"1[5-9](?!0{6})\d{8}(?:\d{3})*")
# Params whose name says that their values are generated.
GENERATED_PARAMS = re.compile(
    r"(?:.*_)?(?:pid|port|[ug]uid|te?mp_?(?:dir|path|file)|timestamp|(?:run|job|session)_?id)", re.I
)

Fields = dict[str, str]
"""The params, and the name under `NAME`."""


class Sighting(NamedTuple):
    """A series that only one of the recent runs measured."""

    series: int
    run: int
    commit: str
    metric: str
    fields: Fields


class ChangingPart(NamedTuple):
    param: str
    part: str
    example: str


def recurring_cases(sightings: Sequence[Sighting]) -> list[tuple[Fields, list[Sighting]]]:
    """The cases that churn, each with `*` for its changing words. Give them oldest first."""
    runs: dict[tuple[str, str], set[int]] = defaultdict(set)
    for each in sightings:
        for field, text in each.fields.items():
            for word in WORD.findall(text):
                runs[field, word].add(each.run)

    def starred(field: str, text: str) -> str:
        return WORD.sub(lambda word: word[0] if len(runs[field, word[0]]) > 1 else "*", text)

    groups: dict[tuple[str, tuple[tuple[str, str], ...]], list[Sighting]] = defaultdict(list)
    for each in sightings:
        shape = [(key, STARS.sub("*", starred(key, text))) for key, text in each.fields.items()]
        groups[each.metric, tuple(sorted(shape))].append(each)
    return [
        ({key: starred(key, text) for key, text in members[-1].fields.items()}, members)
        for members in groups.values()
        if len({each.run for each in members}) == len(members) >= MIN_RUNS
        and any(
            churns([each.fields[key] for each in members], [each.commit for each in members], key)
            for key in members[0].fields
        )
    ]


def churns(texts: Sequence[str], commits: Sequence[str], param: str = "") -> bool:
    """Whether these texts, one a run and oldest first, look made by a program."""
    if len(set(texts)) < len(texts):
        return False
    named = set(commits) - {""}
    apart = len(named) + commits.count("") >= MIN_RUNS or len(texts) >= MIN_RUNS_OF_ONE_COMMIT
    shared = set.intersection(*(set(WORD.findall(text)) for text in texts))
    own = [[word for word in WORD.findall(text) if word not in shared] for text in texts]
    generated = sum(
        bool(GENERATED.search(text)) or any(map(_is_random, words))
        for text, words in zip(texts, own, strict=True)
    )
    if apart and (2 * generated > len(texts) or GENERATED_PARAMS.fullmatch(param)):
        return True
    numbers = [[int(n[:18]) for n in re.findall(r"[0-9]+", " ".join(words))] for words in own]
    return (
        len(named) >= MIN_COUNTER_RUNS
        and len({re.sub(r"\d+", "", text) for text in texts}) == 1
        and all(before < after for before, after in pairwise(numbers))
        and not all(_is_round(number) for each in numbers for number in each)
    )


def changing_parts(
    cases: Sequence[tuple[Fields, list[Sighting]]], measured: Sequence[tuple[str, Fields]]
) -> Iterator[ChangingPart]:
    """What to take out of the key. `measured` has metrics and fields that must stay apart."""
    templates: dict[str, Counter[str]] = defaultdict(Counter)
    examples: dict[str, list[list[str]]] = defaultdict(list)
    for fields, members in cases:
        for key, text in fields.items():
            if text != members[-1].fields[key]:
                templates[key][text] += 1
                examples[key].append([each.fields[key] for each in members])
    for key, counted in templates.items():
        parts = [part for text, _ in counted.most_common(3) for part in _parts(text)]
        usable = [p for p in ([""] if key else []) + parts if not _pools(key, p, measured)]

        def joined(part: str, groups: list[list[str]] = examples[key]) -> int:
            return sum(not part or len({mask(part, t) for t in texts}) == 1 for texts in groups)

        yield ChangingPart(key, max(usable, key=joined, default=parts[0]), examples[key][0][-1])


def common_pattern(names: Sequence[str]) -> str:
    """A pattern for these environments and those that will follow them."""
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    start = "".join(letters[0] for letters in shared)
    start = re.sub(r"[^\W_]+$", "", start) or start.rstrip("0123456789")
    if len(start) > 1:
        return f"{start}*"
    return "?" * len(names[0]) if len(set(map(len, names))) == 1 else "*"


def _is_random(word: str) -> bool:
    if word.isascii() and word.isdecimal():
        is_time = bool(SECONDS_SINCE_1970.fullmatch(word))
        return is_time or (len(word) >= 5 and not _is_round(int(word[:18])))
    return bool(SCRAMBLED.match(word[:40]))


def _is_round(number: int) -> bool:
    """As sizes are."""
    return number % 10 == 0 or number % 64 == 0 or number.bit_count() == 1


def _parts(template: str) -> list[str]:
    """Patterns that cover a text's stars, from the one with the most context."""
    start, end = template.index("*"), template.rindex("*") + 1
    before, stars, after = template[:start], template[start:end], template[end:]
    word = re.search(r"[\W_]?[^\W_]*[\W_]*$", before[-40:])
    following = re.match(r"[_-]+[^\W_]*", after)
    parts = []
    for middle in (STARS.sub("*", stars), stars):
        parts.append((word[0] if word else "") + middle + (following[0] if following else ""))
        parts.append(before[-1:] + middle + (after[:1] or "$"))
    return [part[:MAX_PART_CHARS] for part in parts]


def _pools(key: str, part: str, measured: Sequence[tuple[str, Fields]]) -> bool:
    """Whether two of these series would get the same key."""
    keys = set()
    for metric, fields in measured:
        rest = {name: text for name, text in fields.items() if name != key}
        kept = mask(part, fields[key]) if part and key in fields else ""
        keys.add((metric, kept, *sorted(rest.items())))
    return len(keys) < len(measured)

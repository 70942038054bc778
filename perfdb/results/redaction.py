"""Removes email addresses and host names from a piece of text."""

import re
from collections import defaultdict
from collections.abc import Iterable

EMAIL = re.compile(r"\s?<?[\w.+-]{1,64}@[\w-]{1,63}(\.[\w-]{1,63})+>?")
PRIVATE_IP = re.compile(r"\b(10\.\d+|192\.168|172\.(1[6-9]|2\d|3[01]))\.\d+\.\d+\b")
WORD = re.compile(r"[^\W_]+")


class Redactor:
    def __init__(self, hostnames: Iterable[str]) -> None:
        # Indexed by first word, because a project on CI runners has thousands of host names.
        self.by_word: dict[str, set[str]] = defaultdict(set)
        for hostname in map(str.lower, hostnames):
            short = hostname.partition(".")[0]
            name = hostname if short.isdigit() else short
            if word := WORD.search(name):
                self.by_word[word[0]].add(name)

    def redact(self, text: str) -> str:
        """Each host is found with or without a domain, and becomes `[host]`."""
        text = EMAIL.sub("", text)
        words = self.by_word.keys() & WORD.findall(lower := text.lower())
        found = [name for word in words for name in self.by_word[word] if name in lower]
        for name in sorted(found, key=len, reverse=True):
            text = re.sub(rf"(?i)(?<![^\W_]){re.escape(name)}(?![^\W_])(\.[\w-]+)*", "[host]", text)
        return text


def public_text(text: str, *hostnames: str) -> str:
    """The redacted first line, for text that is stored or emailed. The rest may be a log."""
    return Redactor(hostnames).redact(text.partition("\n")[0])

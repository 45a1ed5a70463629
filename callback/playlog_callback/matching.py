"""Finds any of many secrets in a text, in a time that depends on the text and not on the number of secrets.

The text is read as a row of integers of, say, four bytes, which Python can look up in a set without running a loop of
its own. Each secret is filed under its first four fragments of four bytes: "password" under "pass", "assw", "sswo" and
"swor". Wherever the secret stands, one of those starts at a multiple of four, and so is one of the text's integers.
"""

from __future__ import annotations

import itertools
import operator
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# These are `struct`'s codes for unsigned integers. Wider fragments are quicker, but need longer secrets.
TYPE_CODE_BY_WIDTH: dict[int, Any] = {8: "Q", 4: "I", 2: "H"}
# Up to this many secrets that are too short for the index are searched for one by one.
MAX_UNINDEXED_SECRETS = 24
# Most stretches of this many integers have no fragment, which is quicker to see than where the fragments are.
INTEGERS_PER_STRETCH = 256


class Span(NamedTuple):
    start: int
    end: int


@dataclass
class FragmentIndex:
    """Secrets that are filed under fragments of one width."""

    width: int
    fragments: set[int] = field(default_factory=set, repr=False)
    # A secret's first and last `min_length` bytes are tested before the whole, which may be long.
    lengths_by_beginning: dict[bytes, set[int]] = field(default_factory=dict, repr=False)
    endings: set[bytes] = field(default_factory=set, repr=False)
    secrets: set[bytes] = field(default_factory=set, repr=False)

    def __post_init__(self) -> None:
        # This is the length of the shortest secret that has enough fragments.
        self.min_length = 2 * self.width - 1
        # These two make a secret's fragments with no loop in Python, which matters for a vault of a thousand values.
        self.cut_fragments = operator.itemgetter(*(slice(start, start + self.width) for start in range(self.width)))
        self.read_fragments = struct.Struct(TYPE_CODE_BY_WIDTH[self.width] * self.width).unpack

    def add(self, secret: bytes) -> None:
        beginning = secret[: self.min_length]
        if beginning not in self.lengths_by_beginning:
            self.lengths_by_beginning[beginning] = set()
            self.fragments.update(self.read_fragments(b"".join(self.cut_fragments(beginning))))
        self.lengths_by_beginning[beginning].add(len(secret))
        self.endings.add(secret[-self.min_length :])
        self.secrets.add(secret)

    def find(self, text: bytes) -> list[Span]:
        min_length = self.min_length
        if len(text) < min_length or not self.secrets:
            return []

        spans = []
        for position in self.fragment_positions(text):
            for start in range(max(0, position - self.width + 1), position + 1):
                for length in self.lengths_by_beginning.get(text[start : start + min_length], ()):
                    end = start + length
                    if text[end - min_length : end] in self.endings and text[start:end] in self.secrets:
                        spans.append(Span(start, end))
        return spans

    def fragment_positions(self, text: bytes) -> Iterator[int]:
        """The multiples of the width at which the text has a fragment of some secret."""
        whole_length = len(text) - len(text) % self.width
        integers = memoryview(text)[:whole_length].cast(TYPE_CODE_BY_WIDTH[self.width])
        for first in range(0, len(integers), INTEGERS_PER_STRETCH):
            stretch = integers[first : first + INTEGERS_PER_STRETCH].tolist()
            if not self.fragments.isdisjoint(stretch):
                positions = itertools.count(first * self.width, self.width)
                yield from itertools.compress(positions, map(self.fragments.__contains__, stretch))


class SecretSet:
    """Secrets of three bytes or more. The index has the widest fragments that leave only a few of them too short."""

    def __init__(self) -> None:
        self.index = FragmentIndex(max(TYPE_CODE_BY_WIDTH))
        self.unindexed: set[bytes] = set()

    def add(self, secret: str) -> None:
        self.add_encoded(secret.encode(errors="replace"))
        while len(self.unindexed) > MAX_UNINDEXED_SECRETS:
            self.halve_width()

    def add_encoded(self, secret: bytes) -> None:
        if len(secret) >= self.index.min_length:
            self.index.add(secret)
        else:
            self.unindexed.add(secret)

    def halve_width(self) -> None:
        secrets = self.index.secrets | self.unindexed
        self.index = FragmentIndex(self.index.width // 2)
        self.unindexed = set()
        for secret in secrets:
            self.add_encoded(secret)

    def find(self, text: bytes) -> list[Span]:
        spans = self.index.find(text)
        for secret in self.unindexed:
            start = text.find(secret)
            while start >= 0:
                spans.append(Span(start, start + len(secret)))
                start = text.find(secret, start + 1)
        return spans

    def replace_in(self, text: str, replacement: str) -> str:
        """Replaces each secret. Secrets that overlap are replaced together, so that no part of either is left."""
        encoded = str.encode(text, errors="replace")
        spans = self.find(encoded)
        if not spans:
            return text

        kept_parts = []
        masked_up_to = 0
        for span in sorted(spans):
            if span.start >= masked_up_to:
                kept_parts.append(encoded[masked_up_to : span.start])
            masked_up_to = max(masked_up_to, span.end)
        kept_parts.append(encoded[masked_up_to:])
        return replacement.encode().join(kept_parts).decode()

"""Finds any of many secrets in a text, in a time that depends on the text and not on the number of secrets.

The text is read as a row of integers of, say, four bytes, which Python can look up in a set without running a loop of
its own. Each secret is filed under four fragments of four bytes in a row: "password" under "assw", "sswo", "swor" and
"word". Wherever the secret stands, one of those starts at a multiple of four, and so is one of the text's integers.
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


class Placement(NamedTuple):
    """Where a window lies in its secret, and how long the secret is."""

    offset: int
    length: int


@dataclass
class FragmentIndex:
    """Secrets that are filed under fragments of one width."""

    width: int
    fragments: set[int] = field(default_factory=set, repr=False)
    # A window is `min_length` bytes of a secret, from which its fragments are cut.
    placements_by_window: dict[bytes, set[Placement]] = field(default_factory=dict, repr=False)
    # A secret's last `min_length` bytes are tested before the whole, which may be long.
    endings: set[bytes] = field(default_factory=set, repr=False)
    secrets: set[bytes] = field(default_factory=set, repr=False)

    def __post_init__(self) -> None:
        # This is the length of the shortest secret that has enough fragments.
        self.min_length = 2 * self.width - 1
        # These two make a secret's fragments with no loop in Python, which matters for a vault of a thousand values.
        self.cut_fragments = operator.itemgetter(*(slice(start, start + self.width) for start in range(self.width)))
        self.read_fragments = struct.Struct(TYPE_CODE_BY_WIDTH[self.width] * self.width).unpack

    def add(self, secret: bytes) -> None:
        if secret in self.secrets:
            return
        offset = self.offset_of_unused_window(secret)
        window = secret[offset : offset + self.min_length]
        self.fragments.update(self.read_fragments(b"".join(self.cut_fragments(window))))
        self.placements_by_window.setdefault(window, set()).add(Placement(offset, len(secret)))
        self.endings.add(secret[-self.min_length :])
        self.secrets.add(secret)

    def offset_of_unused_window(self, secret: bytes) -> int:
        """Secrets such as URLs begin alike, and each one that shared a window would slow the search down."""
        last_offset = len(secret) - self.min_length
        for offset in range(last_offset, 0, -self.width):
            if secret[offset : offset + self.min_length] not in self.placements_by_window:
                return offset
        return 0

    def find(self, text: bytes) -> list[Span]:
        min_length = self.min_length
        if len(text) < min_length or not self.secrets:
            return []

        spans = []
        for position in self.fragment_positions(text):
            for window_start in range(max(0, position - self.width + 1), position + 1):
                for offset, length in self.placements_by_window.get(text[window_start : window_start + min_length], ()):
                    start = window_start - offset
                    end = start + length
                    if start >= 0 and text[end - min_length : end] in self.endings and text[start:end] in self.secrets:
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

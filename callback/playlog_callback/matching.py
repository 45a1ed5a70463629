"""Finds any of many secrets in a text, in a time that depends on the text and not on the number of secrets.

The text is read as a row of four-byte integers, which Python can look up in a set without running a loop of its own.
Each secret is filed under its first four fragments of four bytes: "password" under "pass", "assw", "sswo" and "swor".
Wherever the secret stands, one of those starts at a multiple of four, and so is one of the text's integers.
"""

from __future__ import annotations

import itertools
import sys
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Span(NamedTuple):
    start: int
    end: int


@dataclass
class FragmentIndex:
    """Secrets that are filed under fragments of one width."""

    width: int
    # This is `memoryview`'s code for an unsigned integer of that width.
    type_code: Literal["H", "I"]
    fragments: set[int] = field(default_factory=set, repr=False)
    # A secret's first and last `min_length` bytes are tested before the whole, which may be long.
    lengths_by_beginning: dict[bytes, set[int]] = field(default_factory=dict, repr=False)
    endings: set[bytes] = field(default_factory=set, repr=False)
    secrets: set[bytes] = field(default_factory=set, repr=False)

    @property
    def min_length(self) -> int:
        """The length of the shortest secret that has enough fragments."""
        return 2 * self.width - 1

    def add(self, secret: bytes) -> None:
        beginning = secret[: self.min_length]
        if beginning not in self.lengths_by_beginning:
            self.lengths_by_beginning[beginning] = set()
            for start in range(self.width):
                self.fragments.add(int.from_bytes(beginning[start : start + self.width], sys.byteorder))
        self.lengths_by_beginning[beginning].add(len(secret))
        self.endings.add(secret[-self.min_length :])
        self.secrets.add(secret)

    def find(self, text: bytes) -> list[Span]:
        whole_length = len(text) - len(text) % self.width
        integers = memoryview(text)[:whole_length].cast(self.type_code)
        if self.fragments.isdisjoint(integers):
            return []

        is_fragment = map(self.fragments.__contains__, integers)
        fragment_positions = itertools.compress(range(0, whole_length, self.width), is_fragment)
        min_length = self.min_length
        spans = []
        for position in fragment_positions:
            for start in range(max(0, position - self.width + 1), position + 1):
                for length in self.lengths_by_beginning.get(text[start : start + min_length], ()):
                    end = start + length
                    if text[end - min_length : end] in self.endings and text[start:end] in self.secrets:
                        spans.append(Span(start, end))
        return spans


class SecretSet:
    """Secrets of three bytes or more. The few that are under seven need narrower fragments, and so a second search."""

    def __init__(self) -> None:
        self.long = FragmentIndex(width=4, type_code="I")
        self.short = FragmentIndex(width=2, type_code="H")

    def add(self, secret: str) -> None:
        encoded = secret.encode(errors="replace")
        index = self.long if len(encoded) >= self.long.min_length else self.short
        index.add(encoded)

    def replace_in(self, text: str, replacement: str) -> str:
        """Replaces each secret. Secrets that overlap are replaced together, so that no part of either is left."""
        encoded = str.encode(text, errors="replace")
        spans = self.long.find(encoded)
        if self.short.secrets:
            spans += self.short.find(encoded)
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

"""Replaces known secrets in text, and turns Ansible's values into masked JSON. `secrets` finds the secrets."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .ansible_api import is_vaulted

MASK = "********"
MAX_NESTING = 64

# A shorter secret is not masked, because it would match ordinary text.
MIN_SECRET_LENGTH = 8
FRAGMENT_LENGTH = 4
# This many fragments, each starting one character after the last, fit in the shortest secret.
FRAGMENT_STRIDE = MIN_SECRET_LENGTH - FRAGMENT_LENGTH + 1


@dataclass
class Masker:
    """The known secrets, indexed so that the cost of searching a text does not grow with their number.

    Each secret is filed under its first five fragments of four characters: "password" under "pass", "assw", "sswo",
    "swor" and "word". Wherever a secret stands in a text, one of those five starts at a multiple of five. So a search
    need look up only every fifth fragment of the text.
    """

    secrets_by_fragment: dict[str, set[str]] = field(default_factory=dict, repr=False)

    def add_secret(self, secret: str) -> None:
        """From here on, masks the secret in each form that a module may print it in."""
        if len(secret.strip()) < MIN_SECRET_LENGTH:
            return
        for form in printed_forms(secret):
            if len(form) >= MIN_SECRET_LENGTH:
                self.add_to_index(form)

    def add_to_index(self, secret: str) -> None:
        for start in range(FRAGMENT_STRIDE):
            fragment = secret[start : start + FRAGMENT_LENGTH]
            self.secrets_by_fragment.setdefault(fragment, set()).add(secret)

    def mask(self, text: str) -> str:
        if not self.secrets_by_fragment or len(text) < MIN_SECRET_LENGTH:
            return text
        # The longest goes first, because it may contain a shorter one.
        for secret in sorted(self.possible_secrets_in(text), key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text

    def possible_secrets_in(self, text: str) -> set[str]:
        """Every secret that is in the text, and perhaps some that only share a fragment with it."""
        candidates: set[str] = set()
        for start in range(0, len(text), FRAGMENT_STRIDE):
            secrets = self.secrets_by_fragment.get(text[start : start + FRAGMENT_LENGTH])
            if secrets:
                candidates |= secrets
        return candidates

    def masked_json(self, value: Any, depth: int = 0) -> Any:
        """A copy of the value that has only JSON's own types, with every string masked."""
        if isinstance(value, str):
            return self.mask(value)
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            # JSON has no way to write NaN or infinity.
            return value if math.isfinite(value) else None
        if isinstance(value, bytes):
            return self.mask(value.decode(errors="replace"))

        if depth > MAX_NESTING:
            return "(nested too deeply)"
        # A dict is a Mapping too, but the test for a dict is far cheaper.
        if isinstance(value, (dict, Mapping)):
            return {str(self.masked_json(key)): self.masked_json(inner, depth + 1) for key, inner in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return [self.masked_json(inner, depth + 1) for inner in value]
        return describe_object(value)


def printed_forms(secret: str) -> list[str]:
    """The secret as it is, escaped as JSON and as Python, and line by line, since modules quote and split output."""
    json_escaped = json.dumps(secret)[1:-1]
    python_escaped = repr(str(secret))[1:-1]
    # A line that ends in a colon is a YAML key, which is not secret.
    lines = [line for line in secret.splitlines() if not line.endswith(":")]
    return [form.strip() for form in (secret, json_escaped, python_escaped, *lines)]


def describe_object(value: object) -> str:
    """Text for a value that JSON has no type for. It must not use `str` or `repr`, which decrypt a vaulted value."""
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if is_vaulted(value):
        return MASK
    return f"({type(value).__name__})"

"""Replaces known secrets in text, and turns Ansible's values into masked JSON. `secrets` finds the secrets.

From 2.22 Ansible masks the secrets that it knows in all that it prints. The history must not show more than that, so
everything but a module's result, which Ansible has masked already, goes through Ansible's masking as well.
"""

from __future__ import annotations

import datetime
import math
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any, Callable

from .ansible_api import ANSIBLE_MASK, count_of_ansible_secrets, is_vaulted, mask_as_ansible_does
from .events import TEXT_KEY_BY_LINES_KEY, Json
from .forms import forms_of
from .matching import SecretSet

MASK = "********"
MAX_NESTING = 64

# A shorter secret is not masked, because it would match ordinary text.
MIN_SECRET_LENGTH = 8
# A password such as `s3cret` is masked from this length, since it is neither a word nor a number.
MIN_PASSWORD_LENGTH = 6
# When Ansible has masked a part of a secret, the rest is worth masking if it is this long.
MIN_REMAINDER_LENGTH = 4
# A mask in place of one of these would be guessed at once, and would spoil each name and message that has the word.
PUBLIC_WORDS = frozenset("authorization credential credentials passphrase password passwords".split())

# These fields of an event hold playlog's own words, times and numbers, or what was masked as it was made.
UNMASKED_FIELDS = frozenset(
    """
    format uuid url team_mark owner ansible_version python_version callback_version at started_at status level ending
    play task result batch line item_count payload diff items retries text error unrecorded_files
    host_sets unknown_plays variables
    """.split()
)
# History is found and compared by these, so they get only Ansible's masking.
NAME_FIELDS = frozenset(
    """
    name labels playbook inventory host_limit host_pattern tags skip_tags controller user repository git_remote
    git_commit git_branch action role environment actor job_template job_template_id awx_url working_directory
    varying_variables
    """.split()
)
# These are names too, and events refer to each other by them.
IDENTIFIER_FIELDS = frozenset(("host", "path"))
FIELDS_KEYED_BY_HOST = frozenset(("hosts", "carried"))


@dataclass
class Masker:
    """The secrets that are known so far."""

    secrets: set[str] = field(default_factory=set, repr=False)
    forms: set[str] = field(default_factory=set, repr=False)
    secret_set: SecretSet = field(default_factory=SecretSet, repr=False)
    # This is how many secrets Ansible knew when the forms were last put through its masking.
    ansible_secret_count: int | None = None
    shown_by_identifier: dict[str, str] = field(default_factory=dict, repr=False)
    shown_identifiers: set[str] = field(default_factory=set, repr=False)

    def add_secret(self, secret: str) -> None:
        """From here on, masks the secret in each form that a module may print it in."""
        if len(secret.strip()) >= MIN_SECRET_LENGTH:
            self.add_forms(secret, MIN_SECRET_LENGTH)

    def add_password(self, password: str) -> None:
        """As `add_secret`, for what is surely a password. That may be a little shorter."""
        trimmed = password.strip()
        is_word_or_number = trimmed.isalpha() or trimmed.isdigit()
        if MIN_PASSWORD_LENGTH <= len(trimmed) < MIN_SECRET_LENGTH and not is_word_or_number:
            self.add_forms(password, MIN_PASSWORD_LENGTH)
        else:
            self.add_secret(password)

    def add_forms(self, secret: str, min_length: int) -> None:
        if secret in self.secrets:
            return
        self.secrets.add(secret)
        for form in forms_of(secret):
            if len(form) >= min_length and form.lower() not in PUBLIC_WORDS:
                self.forms.add(form)
                self.secret_set.add(form)
        self.ansible_secret_count = None

    def add_forms_left_by_ansible(self) -> None:
        """Ansible may have masked a part of a secret, as when a vault holds the number 22. The rest must still go."""
        count = count_of_ansible_secrets()
        if count == self.ansible_secret_count:
            return
        self.ansible_secret_count = count
        for form in self.forms:
            partly_masked = mask_as_ansible_does(form)
            if partly_masked != form and len(partly_masked.replace(ANSIBLE_MASK, "")) >= MIN_REMAINDER_LENGTH:
                self.secret_set.add(partly_masked)

    def mask(self, text: str) -> str:
        return self.mask_known(mask_as_ansible_does(text))

    def mask_known(self, text: str) -> str:
        """Masks only the secrets that were added here."""
        if not self.forms or len(text) < MIN_PASSWORD_LENGTH:
            return text
        if ANSIBLE_MASK in text:
            self.add_forms_left_by_ansible()
        return self.secret_set.replace_in(text, MASK)

    def masked_json(self, value: Any) -> Any:
        return masked_copy(value, self.mask)

    def masked_result(self, data: Json) -> Json:
        """As `masked_json`, for a module's result. Ansible's masking is slow, and has been applied to that already."""
        masked: Json = masked_copy(data, self.mask_known)
        return masked

    def masked_fields(self, fields: Json) -> Json:
        """An event's fields as they may be recorded. A field that is not listed above is masked in full."""
        masked = {}
        for name, value in fields.items():
            if value is None or name in UNMASKED_FIELDS or isinstance(value, bool):
                masked[name] = value
            elif name in IDENTIFIER_FIELDS:
                masked[name] = self.shown_identifier(value)
            elif name in FIELDS_KEYED_BY_HOST:
                masked[name] = {self.shown_identifier(host): row for host, row in value.items()}
            elif name in NAME_FIELDS:
                masked[name] = masked_copy(value, mask_as_ansible_does)
            else:
                masked[name] = self.masked_json(value)
        return masked

    def shown_identifier(self, identifier: str) -> str:
        """A host's name or a path as Ansible first printed it. Two that it prints alike are still kept apart."""
        shown = self.shown_by_identifier.get(identifier)
        if shown is None:
            shown = unique_name(mask_as_ansible_does(identifier), self.shown_identifiers)
            self.shown_by_identifier[identifier] = shown
            self.shown_identifiers.add(shown)
        return shown


def masked_copy(value: Any, mask: Callable[[str], str], depth: int = 0) -> Any:
    """A copy of the value that has only JSON's own types, with every string, key and number masked."""
    if isinstance(value, str):
        return mask(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, (int, float)):
        return masked_number(value, mask)
    if isinstance(value, bytes):
        return mask(value.decode(errors="replace"))

    if depth > MAX_NESTING:
        return "(nested too deeply)"
    # A dict is a Mapping too, but the test for a dict is far cheaper.
    if isinstance(value, (dict, Mapping)):
        return masked_mapping(value, mask, depth)
    if isinstance(value, (list, tuple, set, frozenset)):
        return masked_list(list(value), mask, depth)
    return describe_object(value)


def masked_number(number: float, mask: Callable[[str], str]) -> float | str | None:
    if isinstance(number, float) and not math.isfinite(number):
        # JSON has no way to write NaN or infinity.
        return None
    text = str(number)
    masked = mask(text)
    return number if masked == text else masked


def masked_mapping(mapping: Mapping[Any, Any], mask: Callable[[str], str], depth: int) -> Json:
    masked: Json = {}
    for key, value in mapping.items():
        masked_key = str(masked_copy(key, mask))
        if masked_key in masked:
            masked_key = unique_name(masked_key, masked)

        text_key = TEXT_KEY_BY_LINES_KEY.get(masked_key)
        if text_key and text_key in masked and are_lines_of(mapping.get(text_key), value):
            # The text has been masked, so its lines need no search of their own.
            masked[masked_key] = masked[text_key].splitlines()
        else:
            masked[masked_key] = masked_copy(value, mask, depth + 1)
    return masked


def are_lines_of(text: object, lines: object) -> bool:
    return isinstance(text, str) and isinstance(lines, list) and text.splitlines() == lines


def masked_list(values: list[Any], mask: Callable[[str], str], depth: int) -> list[Any]:
    """A list of strings, such as `stdout_lines`, can be very long, so it is searched as one text."""
    try:
        joined = "\0".join(values)
    except TypeError:
        return [masked_copy(value, mask, depth + 1) for value in values]

    masked = mask(joined)
    if masked == joined:
        return values
    masked_values = masked.split("\0")
    if len(masked_values) == len(values):
        return masked_values
    # One of the strings holds the separator.
    return [mask(value) for value in values]


def unique_name(name: str, taken: Container[str]) -> str:
    """The name, with a number after it if masking has made it the same as another."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name} ({number})"
    return candidate


def describe_object(value: object) -> str:
    """Text for a value that JSON has no type for. It must not use `str` or `repr`, which decrypt a vaulted value."""
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if is_vaulted(value):
        return MASK
    return f"({type(value).__name__})"

"""Picks the secrets out of variables, and out of the text of a file."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from .forms import is_structure
from .names import (
    is_descriptive_key,
    is_field_name,
    is_file_of_key,
    is_list_of_secrets_name,
    is_plain_words,
    is_secret_name,
)

# This keeps each scalar as the text that was written, and accepts any tag. PyYAML may be built without its C parser.
TEXT_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

# Matches what precedes the value in `password = x`, `export TOKEN=x`, `  "key": "x",` and `- x`.
BEFORE_VALUE = re.compile(r"""^\s*(?:- +)?(?:export +)?(?:["']?[\w.-]+["']? *(?:=|: ) *)?""")
# Matches the comment in `hunter2  # the old one`.
TRAILING_COMMENT = re.compile(r"\s(?:#|;|//).*")

# Matches the integers that Ansible prints otherwise than they are written: `1_000_000`, `0x1F2E` and `01234`.
INTEGER_IN_OTHER_NOTATION = re.compile(r"[1-9][0-9]{0,40}_[0-9_]{1,40}|0x[0-9a-fA-F]{1,40}|0[0-7]{1,40}")

DELIMITER_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
# In a pair such as `{name: DB_PASSWORD, value: …}`, one of these keys holds the name.
PAIR_NAME_KEYS = ("name", "key", "option")


def parse_documents(text: str) -> list[Any]:
    """The mappings and lists of a YAML or JSON text. There are none if the text is in another format.

    Ansible's parser is not used, because it could print warnings about a file that the run never loads.
    """
    try:
        documents = list(yaml.load_all(text, Loader=TEXT_LOADER))
    except (yaml.YAMLError, RecursionError):
        return []
    return [document for document in documents if isinstance(document, (dict, list))]


def nested_values(root: Any) -> Iterator[Any]:
    """The value itself and all that is in it, except keys. A list or mapping that YAML repeats by alias comes once."""
    pending = [root]
    seen_ids = set()
    while pending:
        value = pending.pop()
        if isinstance(value, (dict, list, tuple)):
            if id(value) in seen_ids:
                continue
            seen_ids.add(id(value))
            pending.extend(value.values() if isinstance(value, dict) else value)
        yield value


def texts_in_vaulted_documents(documents: list[Any]) -> Iterator[str]:
    """Every value, and every key that is data. The names of variables and fields are needed to understand an error."""
    top_level_ids = {id(document) for document in documents}
    for value in nested_values(documents):
        if isinstance(value, str):
            yield value
            if INTEGER_IN_OTHER_NOTATION.fullmatch(value):
                yield str(yaml.safe_load(value))
        elif isinstance(value, dict) and id(value) not in top_level_ids:
            yield from (key for key in value if not is_field_name(key))


def values_in_lines(text: str) -> Iterator[str]:
    """The value of each setting or list item in a text of any format. A `#` may be a comment or part of the value."""
    for line in text.splitlines():
        if is_structure(line.strip()):
            continue
        value = BEFORE_VALUE.sub("", line, count=1)
        for candidate in (value, TRAILING_COMMENT.sub("", value)):
            yield candidate.rstrip(",; \t").strip("\"'")


def values_in_table(text: str, suffix: str) -> Iterator[str]:
    """The cells of a file for the `csvfile` lookup. There are none if the suffix is not a table's."""
    if suffix in DELIMITER_BY_SUFFIX:
        for row in csv.reader(text.splitlines(), delimiter=DELIMITER_BY_SUFFIX[suffix]):
            yield from row


def values_under_secret_names(mapping: Mapping[Any, Any]) -> Iterator[Any]:
    """The values that this mapping's own keys say are secret. They can be of any type."""
    for key, value in mapping.items():
        if not is_secret_key(key):
            continue
        if isinstance(value, (dict, list, tuple)):
            yield from secrets_in_collection(key, value)
        elif not is_file_of_key(key, value):
            yield value

    if "value" in mapping and any(is_secret_key(mapping.get(key)) for key in PAIR_NAME_KEYS):
        yield mapping["value"]


def secrets_in_collection(name: str, collection: Any) -> Iterator[Any]:
    """Under `passwords` every value is one. Under `auth` or `secrets` most are settings, so plain words are left."""
    holds_only_secrets = is_list_of_secrets_name(name)
    for inner in nested_values(collection):
        if isinstance(inner, dict):
            values = [value for key, value in inner.items() if not is_descriptive_key(str(key))]
        elif isinstance(inner, (list, tuple)):
            values = list(inner)
        else:
            continue
        yield from (value for value in values if holds_only_secrets or not is_plain_words(value))


def is_secret_key(key: object) -> bool:
    # A sentence or a path may end like a secret's name without being one, as in "Rotate the password".
    return isinstance(key, str) and is_secret_name(key) and " " not in key and "/" not in key

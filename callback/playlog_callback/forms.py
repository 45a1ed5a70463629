"""Lists the forms in which a secret may turn up in a command or in its output."""

from __future__ import annotations

import base64
import json
import re
import urllib.parse

BASE64_GROUP_BYTES = 3
BASE64_CHARACTER_BITS = 6
# The `base64` command starts a new line after this many characters.
BASE64_LINE_LENGTH = 76

# Matches a text that no kind of quoting changes.
PLAIN_TEXT = re.compile(r"[A-Za-z0-9_.-]*")


def forms_of(secret: str) -> set[str]:
    """The secret as it is, quoted, encoded, and line by line, since modules split their output."""
    trimmed = secret.strip()
    forms = {trimmed, *base64_forms(trimmed)}
    if trimmed != secret:
        forms.add(base64_text(secret.encode(errors="replace")))
    if not PLAIN_TEXT.fullmatch(trimmed):
        forms.update(quoted_forms(trimmed))
        forms.update(secret_lines(trimmed))
    return forms


def quoted_forms(secret: str) -> list[str]:
    """The secret as it stands inside a string of JSON, of Python and of a shell, and inside a URL."""
    in_url = urllib.parse.quote(secret, safe="", errors="replace")
    in_json = json.dumps(secret)[1:-1]
    return [
        in_json,
        json.dumps(in_json)[1:-1],
        json.dumps(secret, ensure_ascii=False)[1:-1],
        repr(str(secret))[1:-1],
        in_shell_quotes(secret),
        in_shell_quotes(in_json),
        # The `command` module takes a backslash for an escape, and drops it.
        secret.replace("\\", ""),
        in_url,
        # Ansible's `urlencode` filter leaves slashes, and a form's body has a plus for a space.
        in_url.replace("%2F", "/"),
        in_url.replace("%20", "+"),
    ]


def in_shell_quotes(text: str) -> str:
    return text.replace("'", "'\"'\"'")


def secret_lines(secret: str) -> list[str]:
    lines = [line.strip() for line in secret.splitlines()]
    return [line for line in lines if not is_structure(line)]


def is_structure(line: str) -> bool:
    """Whether a line is a YAML key, or PEM's BEGIN or END line. The daemon needs those to find other secrets."""
    return line.endswith(":") or (line.startswith("-----") and line.endswith("-----"))


def base64_forms(secret: str) -> list[str]:
    """The secret's own base64, and what it becomes inside a longer text, as in a header's `user:password`."""
    data = secret.encode(errors="replace")
    whole = base64_text(data)
    forms = [whole]
    for offset in range(BASE64_GROUP_BYTES):
        forms.append(base64_at_offset(data, offset))
    for start in range(0, len(whole), BASE64_LINE_LENGTH):
        forms.append(whole[start : start + BASE64_LINE_LENGTH])

    url_safe_forms = [form.replace("+", "-").replace("/", "_") for form in forms]
    return forms + url_safe_forms


def base64_at_offset(data: bytes, offset: int) -> str:
    """The base64 characters that depend only on `data`, when it begins `offset` bytes into a group of three."""
    encoded = base64_text(bytes(offset) + data)
    first_bit = 8 * offset
    end_bit = 8 * (offset + len(data))
    first_character = (first_bit + BASE64_CHARACTER_BITS - 1) // BASE64_CHARACTER_BITS
    return encoded[first_character : end_bit // BASE64_CHARACTER_BITS]


def base64_text(data: bytes) -> str:
    return base64.b64encode(data).decode()

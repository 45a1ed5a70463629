"""Tells from a name whether its value is a secret, and from a value whether it is only a setting or a reference.

The daemon has the same rule for names, in src/redact/names.rs. tests/masking/names.toml holds both to it.
"""

from __future__ import annotations

import functools
import os
import re

# Matches the end of a secret's name, as in `db_password`, `DEPLOY_TOKEN` or `apiKey2`.
SECRET_NAME = re.compile(
    r"""
    (?: pass(?:word|wd|phrase|code)? | .pwd | (?:[_.-]|root|bind|admin|user|db)pw | [_.-](?:psk|pat) | (?:^|[_.-])auth
      | secret (?:[_-]?id)? | token | credential | creds | authorization | cookie
      | (?: access | account | activation | admin | api | app | auth | client | consumer | deploy | encryption | hmac
          | jwt | license | master | private | session | shared | signing | storage | subscription | unseal ) [_-]? key
    )
    s?
    (?: [_-]? (?:hash|value|key(?:_base)?|string|text|data|plain|[0-9]+) )?
    $
    """,
    re.IGNORECASE | re.VERBOSE,
)

# Matches the names that only end like a secret's, such as `bypass`, `SSH_ASKPASS` and nginx's `fastcgi_pass`.
LOOKALIKE_NAME = re.compile(
    r"""
    (?: (?:^|[_.-]) (?:by|com|encom|sur|tres|over|under|ask|multi|last|kee|go|high|low|band) pass
      | (?:cgi|wsgi|grpc|memcached|first|second) [_-]? pass
      | (?:pull|tls|existing) [_-]? secrets?
      | ^oldpwd | ^(?-i:NOPASSWD|sshpass) | ^getent_passwd
    )
    $
    """,
    re.IGNORECASE | re.VERBOSE,
)

# Matches the keys that say which secret is meant or whose it is, as in `credentials: {username: …, key_file: …}`.
DESCRIPTIVE_KEY = re.compile(
    r"""
    (?: name | namespace | user | login | owner | group | host | server | url | uri | path | file | region
      | type | kind | state | mode | description | version (?:_added)? )
    $
    """,
    re.IGNORECASE | re.VERBOSE,
)

# Matches a key that is made of ordinary words, such as `username`, `DATABASE_URL` or `clientId`.
FIELD_NAME = re.compile(r"[a-z]{1,12}(?:_[a-z]{1,12}|[A-Z][a-z]{1,12})*|[A-Z]{1,12}(?:_[A-Z]{1,12})*")

# Matches a shell's variable or an encrypted value: `${TOKEN}`, `$TOKEN` and `$ANSIBLE_VAULT;1.1`.
REFERENCE = re.compile(r"\$[{(]|\$[A-Z_]+$|\$ANSIBLE_VAULT;")
# Matches `/data/ssl/a.key` and `/home/Ops/.ssh/id_rsa`. Base64 can begin with a slash too, but it has capital letters.
PATH = re.compile(r"/[a-z0-9._-]+/[a-z0-9/._-]*|(?:~|\.\.?|/(?:home|Users|root|etc|opt|srv|var|run|usr|tmp))/[\w/.@-]+")
# Matches `files/deploy_id`.
RELATIVE_PATH = re.compile(r"[a-z0-9._-]+(?:/[a-z0-9._-]+)+")
# Matches `keycloak`, `registry-creds` and `Customers`.
PLAIN_WORDS = re.compile(r"[A-Za-z][a-z ._/-]*")
# Matches the URL in `proxy_pass: http://127.0.0.1:8080`, which has no room for a secret.
SERVER_URL = re.compile(r"https?://[\w.:-]+/?")

# These choose a behaviour or a method, as in `update_password: on_create`. Shorter words are never masked anyway.
SETTING_WORDS = frozenset(
    "anonymous disabled external internal kerberos on_create optional required scram-sha-256 undefined".split()
)


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return bool(SECRET_NAME.search(name)) and not LOOKALIKE_NAME.search(name)


def is_descriptive_key(key: str) -> bool:
    return bool(DESCRIPTIVE_KEY.search(key))


def is_field_name(key: str) -> bool:
    """Whether a key names a field, and so is not data such as a token or an account."""
    return bool(FIELD_NAME.fullmatch(key)) or is_secret_name(key)


def is_list_of_secrets_name(name: str) -> bool:
    """Whether a collection under this name holds nothing but secrets, as one under `db_passwords` does."""
    return name.lower().endswith(("passwords", "passphrases", "tokens", "keys"))


def is_plain_words(value: object) -> bool:
    return isinstance(value, str) and bool(PLAIN_WORDS.fullmatch(value))


def is_file_of_key(name: str, value: object) -> bool:
    """Whether this is like `private_key: files/deploy_id`."""
    return name.lower().endswith("key") and isinstance(value, str) and bool(RELATIVE_PATH.fullmatch(value))


def is_setting_or_reference(value: str) -> bool:
    """Whether a value under a secret's name is not the secret itself."""
    if value.lower() in SETTING_WORDS or REFERENCE.match(value):
        return True
    if ("{{" in value and "}}" in value) or ("{%" in value and "%}" in value):
        return True
    if PATH.fullmatch(value) or SERVER_URL.fullmatch(value):
        return True
    return "/" in value and os.path.exists(os.path.expanduser(value))

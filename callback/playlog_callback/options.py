"""The callback's options: how they are declared to Ansible, and the values that Ansible found for them."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

DOCUMENTATION = """
name: playlog
type: notification
short_description: Records runs in playlog
description:
  - Writes each run to a journal, and sends the journal to a playlog daemon without ever holding up the playbook.
  - A journal that cannot be sent waits in the spool, and goes with a later run or with C(playlog flush).
requirements: [enable in configuration]
options:
  url:
    description: The daemon's address.
    default: http://127.0.0.1:8642
    env: [{name: PLAYLOG_URL}]
    ini: [{section: callback_playlog, key: url}]
  token:
    description: A token with the write scope, if the daemon asks for one.
    env: [{name: PLAYLOG_TOKEN}]
    ini: [{section: callback_playlog, key: token}]
  name:
    description: A name for the run. The variable C(playlog_name) or C(ara_playbook_name) overrides it.
    env: [{name: PLAYLOG_NAME}]
    ini: [{section: callback_playlog, key: name}]
  labels:
    description: Labels, separated by commas. The variables C(playlog_labels) and C(ara_playbook_labels) add to them.
    env: [{name: PLAYLOG_LABELS}]
    ini: [{section: callback_playlog, key: labels}]
  environment:
    description: Which copy of the fleet this is. The variable C(playlog_environment) overrides it.
    env: [{name: PLAYLOG_ENVIRONMENT}]
    ini: [{section: callback_playlog, key: environment}]
  actor:
    description: The person who caused the run. By default the user of the CI system or AWX, or who ran sudo.
    env: [{name: PLAYLOG_ACTOR}]
    ini: [{section: callback_playlog, key: actor}]
  localhost_as_hostname:
    description: Whether to record C(localhost) under the machine's name. C(auto) does so under ansible-pull.
    default: auto
    env: [{name: PLAYLOG_LOCALHOST_AS_HOSTNAME}]
    ini: [{section: callback_playlog, key: localhost_as_hostname}]
  record_vars:
    description: The names of variables whose values are recorded, separated by commas. Secrets in them are masked.
    env: [{name: PLAYLOG_RECORD_VARS}]
    ini: [{section: callback_playlog, key: record_vars}]
  run_file:
    description: A file to which each run's uuid is appended as a line, for the next step of a CI job.
    type: path
    env: [{name: PLAYLOG_RUN_FILE}]
    ini: [{section: callback_playlog, key: run_file}]
  record_facts:
    description: Whether to record gathered facts. C(ansible_env) is always left out.
    type: bool
    default: true
    env: [{name: PLAYLOG_RECORD_FACTS}]
    ini: [{section: callback_playlog, key: record_facts}]
  record_files:
    description: Whether to record the source of the playbook and of the tasks that ran.
    type: bool
    default: true
    env: [{name: PLAYLOG_RECORD_FILES}]
    ini: [{section: callback_playlog, key: record_files}]
  record_payloads:
    description: Whether to record what modules returned, with its messages, item labels, diffs and facts.
    type: bool
    default: true
    env: [{name: PLAYLOG_RECORD_PAYLOADS}]
    ini: [{section: callback_playlog, key: record_payloads}]
  spool_dir:
    description: Where journals wait. By default C(playlog/spool) in C($XDG_STATE_HOME) or C(~/.local/state).
    type: path
    env: [{name: PLAYLOG_SPOOL_DIR}]
    ini: [{section: callback_playlog, key: spool_dir}]
  spool_limit_mb:
    description: Recording stops while the daemon is away and this many megabytes are waiting.
    type: float
    default: 1024
    env: [{name: PLAYLOG_SPOOL_LIMIT_MB}]
    ini: [{section: callback_playlog, key: spool_limit_mb}]
  final_wait:
    description: The most seconds that Ansible waits, when it ends, for the rest of the journal to be sent.
    type: float
    default: 3
    env: [{name: PLAYLOG_FINAL_WAIT}]
    ini: [{section: callback_playlog, key: final_wait}]
  ca_file:
    description: The certificates to trust for an https address, instead of the system's.
    type: path
    env: [{name: PLAYLOG_CA_FILE}]
    ini: [{section: callback_playlog, key: ca_file}]
  client_cert:
    description: A client certificate to present, in PEM form.
    type: path
    env: [{name: PLAYLOG_CLIENT_CERT}]
    ini: [{section: callback_playlog, key: client_cert}]
  client_key:
    description: The client certificate's key, if it is in a file of its own.
    type: path
    env: [{name: PLAYLOG_CLIENT_KEY}]
    ini: [{section: callback_playlog, key: client_key}]
"""

# These are the defaults in DOCUMENTATION. The wait is in seconds.
DEFAULT_URL = "http://127.0.0.1:8642"
DEFAULT_FINAL_WAIT = 3

# No address, path or number is empty. CI systems give an empty value to a variable that nobody has filled in.
UNSET_WHEN_EMPTY = (
    "PLAYLOG_URL",
    "PLAYLOG_RUN_FILE",
    "PLAYLOG_SPOOL_DIR",
    "PLAYLOG_SPOOL_LIMIT_MB",
    "PLAYLOG_FINAL_WAIT",
    "PLAYLOG_CA_FILE",
    "PLAYLOG_CLIENT_CERT",
    "PLAYLOG_CLIENT_KEY",
)

SWITCH_BY_WORD = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}

# Matches one of the daemon's tokens, and captures what follows its secret part.
TOKEN = re.compile(r"plg_[0-9a-f]{64}(.*)")
# Matches "//deploy:hunter2@" in "https://deploy:hunter2@example.org/site.git".
URL_CREDENTIALS = re.compile(r"//[^/]*@")


@dataclass
class Options:
    """The options that DOCUMENTATION describes."""

    url: str
    token: str | None = field(repr=False)
    name: str | None
    labels: list[str]
    environment: str | None
    actor: str | None
    # This is None for `auto`.
    localhost_as_hostname: bool | None
    record_vars: list[str]
    run_file: str | None
    record_facts: bool
    record_files: bool
    record_payloads: bool
    spool_dir: Path
    spool_limit_mb: float
    final_wait: float
    ca_file: str | None
    client_cert: str | None
    client_key: str | None

    @property
    def team_mark(self) -> str | None:
        """The digits that end a team's token and stand for the team. They are empty for a token with no team."""
        found = TOKEN.fullmatch(str(self.token).strip())
        return found[1] if found else None


@contextlib.contextmanager
def empty_variables_unset() -> Iterator[None]:
    """Hides them while Ansible reads the options. It would prefer an empty variable to the value in `ansible.cfg`."""
    empty_names = [name for name in UNSET_WHEN_EMPTY if os.environ.get(name) == ""]
    for name in empty_names:
        del os.environ[name]
    try:
        yield
    finally:
        for name in empty_names:
            os.environ[name] = ""


def read_options(get_option: Callable[[str], Any]) -> Options:
    """Reads each option with Ansible's `get_option`, which looks in the environment and in `ansible.cfg`."""
    spool_dir = get_option("spool_dir") or default_spool_dir()
    return Options(
        url=base_url(trimmed(get_option("url")) or DEFAULT_URL),
        token=get_option("token"),
        name=get_option("name") or None,
        labels=split_labels(get_option("labels")),
        environment=trimmed(get_option("environment")),
        actor=trimmed(get_option("actor")),
        localhost_as_hostname=SWITCH_BY_WORD.get(str(get_option("localhost_as_hostname")).strip().lower()),
        record_vars=re.findall(r"\w+", str(get_option("record_vars") or "")),
        run_file=get_option("run_file") or None,
        record_facts=get_option("record_facts"),
        record_files=get_option("record_files"),
        record_payloads=get_option("record_payloads"),
        spool_dir=Path(spool_dir).absolute(),
        spool_limit_mb=get_option("spool_limit_mb"),
        final_wait=get_option("final_wait"),
        ca_file=get_option("ca_file"),
        client_cert=get_option("client_cert"),
        client_key=get_option("client_key"),
    )


def trimmed(value: Any) -> str | None:
    """The value as text without spaces around it, or None if that is empty."""
    return None if value is None else str(value).strip() or None


def default_spool_dir() -> Path:
    state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(state_home, "playlog/spool")


def base_url(typed_url: str) -> str:
    """Gives the daemon's address a scheme, and removes its credentials and any trailing slash."""
    url = typed_url.strip().rstrip("/")
    if "://" not in url:
        url = f"http://{url}"
    return without_credentials(url)


def without_credentials(url: str) -> str:
    return URL_CREDENTIALS.sub("//", url)


def split_labels(labels: Any) -> list[str]:
    """Takes labels as a list or as text with commas between them, and drops the empty ones."""
    if not isinstance(labels, (list, tuple)):
        labels = str(labels or "").split(",")
    return [str(label) for label in labels if label != ""]

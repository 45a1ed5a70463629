# SPDX-License-Identifier: MIT OR Apache-2.0
"""Records Ansible runs in playlog. Hooks append events to a journal, and one thread sends the journal on."""

from __future__ import annotations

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

import atexit
import contextlib
import datetime
import encodings.idna  # noqa: F401 - the sender must import nothing: a worker forked meanwhile would inherit the lock
import functools
import getpass
import http.client
import itertools
import json
import math
import os
import platform
import re
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.parse
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable, Dict, Iterator

from ansible import constants, context, release
from ansible.plugins.callback import CallbackBase
from ansible.template import Templar

VERSION = "0.1.0"
Json = Dict[str, Any]

MIB = 1 << 20
EVENT_BYTES = 8 * MIB
FILE_BYTES, BATCH_BYTES = MIB, MIB // 2
NESTING = 64
SEND_SECONDS, HEARTBEAT_SECONDS, REPLY_SECONDS, DEFAULT_WAIT = 1, 15, 30, 3
ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)
SECRET_LENGTH, MASK, SEARCHED_FILES = 8, "********", 1000
INCLUDES = ("include", "include_tasks", "include_role")
REFUSED_FOR_GOOD = (400, 410, 413)
# An allow-list, because extra vars and module arguments hold secrets, and so might an option added later.
ARGUMENTS = """args ask_pass ask_vault_pass become become_ask_pass become_method become_password_file become_user check
    connection connection_password_file diff flush_cache force_handlers forks inventory listhosts listtags listtasks
    module_name module_path private_key_file remote_user scp_extra_args sftp_extra_args skip_tags ssh_common_args
    ssh_extra_args start_at_task step subset syntax tags timeout vault_ids vault_password_files verbosity version"""
CI_URLS = (
    "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}",
    "{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECTID}/_build/results?buildId={BUILD_BUILDID}",
    *"{CI_JOB_URL} {BUILD_URL} {BUILDKITE_BUILD_URL} {CIRCLE_BUILD_URL} {CI_PIPELINE_URL} {DRONE_BUILD_LINK}".split(),
)


@functools.lru_cache(maxsize=1)
def minute_text(minute: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:", time.gmtime(minute * 60))


def now() -> str:
    """Ansible forks for each result, after which every page of memory costs a fault. `datetime` touches many."""
    minute, ms = divmod(time.time_ns() // 1_000_000, 60_000)
    return f"{minute_text(minute)}{ms // 1000:02}.{ms % 1000:03}Z"


def is_vaulted(value: object) -> bool:
    return type(value).__name__ in ("AnsibleVaultEncryptedUnicode", "EncryptedString")


class Secrets:
    """The strings that came from a vault, learnt from what Ansible has loaded."""

    def __init__(self, loader: Any) -> None:
        # An Ansible without `_vault` fails here, so that nothing is recorded unmasked.
        self.loader, self.vault, self.loaded_count = loader, loader._vault, 0
        self.seen: set[object] = set()
        self.decrypted: dict[bytes, str] = {}
        # Wherever a secret stands, one of its first five pieces of four letters starts at a multiple of five.
        self.by_piece: dict[str, set[str]] = {}

    def decrypt(self, source: bytes) -> str:
        """Each costs milliseconds, so none is done twice. Its password may not have been given."""
        source = b"\n".join(source.split())
        if source not in self.decrypted:
            self.decrypted[source] = ""
            with contextlib.suppress(Exception):
                self.decrypted[source] = self.vault.decrypt(source).decode(errors="replace")
                self.learn(self.decrypted[source], True)
        return self.decrypted[source]

    def learn(self, value: Any, is_secret: bool = False, depth: int = 0) -> None:
        if is_vaulted(value):
            self.decrypt(value._ciphertext if isinstance(value._ciphertext, bytes) else value._ciphertext.encode())
        elif isinstance(value, int) and is_secret:
            self.learn(str(value), True)
        elif isinstance(value, str) and is_secret and len(value.strip()) >= SECRET_LENGTH:
            # Modules split output into lines, and quote what they echo.
            lines = [line for line in value.splitlines() if not line.endswith(":")]
            for form in map(str.strip, (value, json.dumps(value)[1:-1], repr(str(value))[1:-1], *lines)):
                for start in range(5 if len(form) >= SECRET_LENGTH else 0):
                    self.by_piece.setdefault(form[start : start + 4], set()).add(form)
        elif isinstance(value, (Mapping, list, tuple)) and depth < NESTING:
            for inner in value.values() if isinstance(value, Mapping) else value:
                self.learn(inner, is_secret, depth + 1)

    def learn_file(self, path: str | Path, holds_variables: bool = True) -> None:
        """Reads the file afresh, since Ansible may hold it only in a worker."""
        if (str(path), holds_variables) in self.seen:
            return
        self.seen.add((str(path), holds_variables))
        with contextlib.suppress(Exception):
            if not os.path.isfile(path) or os.path.getsize(path) > EVENT_BYTES:
                return
            with open(path, "rb") as file:
                source = file.read(-1 if holds_variables or Path(path).suffix in (".yml", ".yaml") else 14)
                text = self.decrypt(source + file.read()) if source.startswith(b"$ANSIBLE_VAULT") else ""
            for inline in re.findall(rb"(?<= )\$ANSIBLE_VAULT;\S+(?:\s+[0-9a-f]+(?=\s*$))+", source, re.M):
                self.decrypt(inline)
            # Ansible's parser may print warnings, so it gets only the files that it has parsed already.
            settings = re.findall(r"""^[ -]*["']?[\w.-]+["']? *(?:=|: ) *["']?(.*[^"', \r\n])""", text, re.M)
            self.learn(self.loader.load(text) if text and holds_variables else settings, True)

    def learn_folder(self, folder: str) -> None:
        """Lookups and modules decrypt files where no callback sees it, so the places they look in are searched."""
        if folder not in self.seen:
            self.seen.add(folder)
            for pattern in ("*", "vars/**/*", "files/**/*", "templates/**/*"):
                with contextlib.suppress(OSError):
                    for path in itertools.islice(Path(folder).glob(pattern), SEARCHED_FILES):
                        self.learn_file(path, holds_variables=False)

    def learn_named_files(self, task: Any) -> None:
        has_variables = module_of(task) == "include_vars"
        for name in map(task.args.get, ("file", "dir", "_raw_params") if has_variables else ("src",)):
            for folder in task.get_search_path() if isinstance(name, str) else ():
                for path in (Path(folder, name), Path(folder, "vars", name)):
                    for file in path.rglob("*") if has_variables and os.path.isdir(path) else [path]:
                        self.learn_file(file, has_variables)

    def learn_loaded_files(self) -> None:
        if len(self.loader._FILE_CACHE) != self.loaded_count:
            self.loaded_count = len(self.loader._FILE_CACHE)
            for path in list(self.loader._FILE_CACHE):
                self.learn_file(path)

    def mask(self, text: str) -> str:
        if self.by_piece and len(text) >= SECRET_LENGTH:
            pieces = (self.by_piece.get(text[start : start + 4]) for start in range(0, len(text), 5))
            for secret in sorted(set().union(*filter(None, pieces)), key=len, reverse=True):
                text = text.replace(secret, MASK)
        return text

    def plain(self, value: Any, depth: int = 0) -> Any:
        """JSON's own types, masked. `str` and `repr` are no fallback: they decrypt a vaulted value."""
        if isinstance(value, (str, bytes)):
            return self.mask(value if isinstance(value, str) else value.decode(errors="replace"))
        if value is None or isinstance(value, (int, float)):
            return value if not isinstance(value, float) or math.isfinite(value) else None
        if depth > NESTING:
            return "(nested too deeply)"
        if isinstance(value, (dict, Mapping)):  # The first test is far cheaper.
            return {str(self.plain(key)): self.plain(inner, depth + 1) for key, inner in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return [self.plain(inner, depth + 1) for inner in value]
        if isinstance(value, (datetime.date, datetime.time)):
            return value.isoformat()
        return MASK if is_vaulted(value) else f"({type(value).__name__})"


def shortened(value: Any, length: int) -> Any:
    if isinstance(value, dict):
        return {key[:length]: shortened(inner, length) for key, inner in list(value.items())[: length // 4]}
    if isinstance(value, list):
        return [shortened(inner, length) for inner in value[: length // 4]]
    return value[:length] + "…" if isinstance(value, str) and len(value) > length else value


def encoded(event: Json) -> bytes:
    """One line within the limit. What is bulky is cut further and further, and marked as cut."""
    for length in (MIB, 65536, 4096, 256, 32, 0, None):
        line = ENCODER.encode(event).encode(errors="replace") + b"\n"
        if len(line) <= EVENT_BYTES or length is None:
            break
        event["cut"] = True
        for key in ("items", "retries"):
            parts = sorted(event.get(key, ()), key=lambda part: part.get("status") != "failed")
            kept = set(map(id, parts[:length]))
            event[key] = [part for part in event.get(key, ()) if id(part) in kept]
        for part in (event, *event["items"], *event["retries"]):
            part.update(
                {key: shortened(part[key], length) for key in ("payload", "diff", "label", "value") if key in part}
            )
    return line


def without_no_log(source: str) -> str:
    """Blanks what the source has under `no_log`, but for names. Line numbers stay."""
    lines = source.split("\n")
    columns = [len(line) - len(line.lstrip(" -")) if line.strip()[:1] not in ("", "#") else MIB for line in lines]
    hidden: set[int] = set()
    for at, line in enumerate(lines):
        if re.search(r"(^[ -]*|[{,] *)no_log *: *(?!(false|no)\b)\S", line, re.I):
            first = last = at
            while first and columns[first - 1] >= columns[at] and "-" not in lines[first][: columns[at]]:
                first -= 1
            for last in range(at, len(lines)):
                following = lines[last + 1 : last + 2]
                if not following or columns[last + 1] < columns[at] or "-" in following[0][: columns[at]].split("#")[0]:
                    break
            hidden.update(range(first, last + 1))
    for at in hidden:
        if lines[at].strip() and not re.match(r"[ -]*no_log *:| *- name:", lines[at]):
            lines[at] = re.sub(r"^( *(- )?).*", r"\1# hidden by no_log", lines[at])
    return "\n".join(lines)


def process(pid: int) -> Json:
    """Names a process so that a later one with its pid is not taken for it."""
    namespace = started = None
    with contextlib.suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        started = None if fields[0] == "Z" else fields[19]
    return {"machine": socket.gethostname(), "namespace": namespace, "pid": pid, "started": started}


class Journal:
    """One run's events on disk, and how many of them the daemon has."""

    def __init__(self, path: Path, is_open: bool) -> None:
        self.path, self.run, self.is_open = path, path.stem, is_open
        self.is_disposable = True
        self.acked = self.seq = self.offset = 0
        self.heard_at = time.monotonic()

    def next_batch(self) -> list[bytes]:
        if self.acked < self.seq:
            self.seq = self.offset = 0
        with self.path.open("rb") as file:
            file.seek(self.offset)
            while self.seq < self.acked:
                self.seq, self.offset = self.seq + 1, self.offset + len(file.readline())
            return [line for line in file.readlines(BATCH_BYTES) if line.endswith(b"\n")]


class Sender(threading.Thread):
    """Shares no lock with Ansible and never prints, because workers are forked while it runs."""

    def __init__(self, url: str, spool: Path, option: Callable[[str], Any]) -> None:
        super().__init__(name="playlog", daemon=True)
        self.url, self.spool, self.option = url, spool, option
        self.own: list[Journal] = []
        self.is_ending = threading.Event()
        self.failure: str | None = None
        self.refusal: str | None = None
        self.has_been_answered = False
        self.connection: http.client.HTTPConnection | None = None

    def run(self) -> None:
        pause, earlier = SEND_SECONDS, self.left_behind()
        while True:
            is_last_round = self.is_ending.is_set()
            try:
                for journal in list(self.own):
                    if self.send(journal):
                        self.own.remove(journal)
                journal_before = next(earlier, None) if self.has_been_answered else None
                if journal_before:
                    self.send(journal_before)
                    continue
                if is_last_round:
                    return
                pause = SEND_SECONDS
            except Exception as error:
                self.failure, self.connection, pause = str(error) or type(error).__name__, None, min(pause * 2, 5)
                is_absent = isinstance(error, ConnectionRefusedError) and not self.has_been_answered
                if is_last_round and is_absent and self.option("final_wait") <= DEFAULT_WAIT:
                    return
            if is_last_round:
                time.sleep(SEND_SECONDS / 4)
            self.is_ending.wait(pause)

    def left_behind(self) -> Iterator[Journal]:
        """Other processes' journals for this daemon, except those that their owner is still sending."""
        for path in sorted(self.spool.glob("*.jsonl")):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
                start = json.loads(file.readline())
                owner, holder = start["owner"], process(start["owner"]["pid"])
                is_known = all(owner.get(key) == holder[key] for key in ("machine", "namespace")) and bool(
                    owner["started"]
                )
                if start["url"] == self.url and not (is_known and owner == holder):
                    file.seek(max(0, path.stat().st_size - 65536))
                    journal = Journal(path, is_open=False)
                    journal.is_disposable = is_known or b'"type":"run_end"' in file.read().rstrip().rpartition(b"\n")[2]
                    yield journal

    def send(self, journal: Journal) -> bool:
        """Sends what is new, or a heartbeat if one is due. True once there will be nothing more to send."""
        is_open = journal.is_open
        if not is_open and not journal.path.exists():
            return True  # Another sender was quicker.
        while True:
            lines = journal.next_batch()
            if not lines and not (is_open and time.monotonic() - journal.heard_at >= HEARTBEAT_SECONDS):
                if not is_open and journal.is_disposable:
                    journal.path.unlink(missing_ok=True)
                return not is_open
            status, reply = self.post(journal.run, b"".join(lines))
            # A proxy's refusal has no such field, and ends when the proxy is mended.
            if reply.get("status") in REFUSED_FOR_GOOD and reply.get("code") != "foreign_host":
                journal.path = journal.path.rename(journal.path.with_suffix(".refused"))
                if journal in self.own:
                    self.refusal = (
                        f"{self.url} refused the run ({reply.get('detail', status)}); it is kept in {journal.path}"
                    )
                return True
            if status not in (200, 409) or "acked" not in reply or (lines and reply["acked"] == journal.acked):
                raise OSError(f"it answered {status}: {reply.get('detail', 'not as playlog does')}")
            journal.acked, journal.heard_at = int(reply["acked"]), time.monotonic()
            self.failure, self.has_been_answered = None, True

    def post(self, run: str, body: bytes) -> tuple[int, Json]:
        address, is_reused = urllib.parse.urlsplit(self.url), self.connection is not None
        if self.connection is None and address.scheme == "https":
            tls = ssl.create_default_context(cafile=self.option("ca_file"))
            if self.option("client_cert"):
                tls.load_cert_chain(self.option("client_cert"), self.option("client_key"), password="")
            self.connection = http.client.HTTPSConnection(address.netloc, timeout=REPLY_SECONDS, context=tls)
        self.connection = self.connection or http.client.HTTPConnection(address.netloc, timeout=REPLY_SECONDS)
        headers = {"Content-Type": "application/x-ndjson", "User-Agent": f"playlog-callback/{VERSION}"}
        if self.option("token"):
            headers["Authorization"] = "Bearer " + re.sub(r"\s", "", self.option("token"))
        try:
            self.connection.request("POST", f"{address.path}/api/v1/runs/{run}/events", body, headers)
            response = self.connection.getresponse()
        except ConnectionError:
            self.connection = None
            if is_reused:  # It was closed while idle.
                return self.post(run, body)
            raise
        with contextlib.suppress(ValueError, TypeError):
            return response.status, dict(json.loads(response.read(MIB)))
        return response.status, {}


class Run:
    """Writes one playbook's journal, and remembers what later events refer to."""

    def __init__(self, sender: Sender) -> None:
        sender.spool.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.room = sender.option("spool_limit_mb") * MIB
        for path in sender.spool.iterdir():
            with contextlib.suppress(OSError):
                self.room -= path.stat().st_size
        self.sender, self.journal = sender, Journal(sender.spool / f"{uuid.uuid4()}.jsonl", is_open=True)
        self.descriptor = os.open(self.journal.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        self.counts: dict[str, int] = {}
        self.size = 0
        self.files: set[str] = set()
        self.failures: dict[str, list[tuple[str, bool, int]]] = {}

    def write(self, kind: str, fields: Json) -> int:
        """Gives the event's number among those of its kind."""
        known = {key: value for key, value in fields.items() if value is not None}
        line = encoded({"seq": sum(self.counts.values()) + 1, "type": kind, **known})
        self.size += len(line)
        if self.sender.failure and self.size - self.journal.offset > self.room:
            raise OSError(f"the spool {self.sender.spool} has reached spool_limit_mb; run `playlog flush`")
        while line:
            line = line[os.write(self.descriptor, line) :]
        self.counts[kind] = self.counts.get(kind, 0) + 1
        return self.counts[kind]

    def close(self) -> None:
        self.journal.is_open = False
        os.close(self.descriptor)


class Task:
    def __init__(self, run: Run, fields: Json) -> None:
        self.fields = fields
        self.number = run.write("task_start", {"at": now(), **fields})
        self.hosts: set[str] = set()


def hook(method: Callable[..., None]) -> Callable[..., None]:
    """Lets no exception reach Ansible. A journal that cannot be written ends the recording."""

    @functools.wraps(method)
    def guarded(self: CallbackModule, *args: Any, **kwargs: Any) -> None:
        with self.lock:
            try:
                if self.run or method.__name__ == "v2_playbook_on_start":
                    method(self, *args, **kwargs)
            except OSError as error:
                self.warn(f"recording stopped: {error}")
                self.close()
            except Exception as error:
                self.warn(f"part of the run was not recorded: {type(error).__name__} in {method.__name__}")

    return guarded


def parts(result: Any) -> tuple[str, Any, Json]:
    if hasattr(result, "result"):
        return result.host.get_name(), result.task, result.result
    return result._host.get_name(), result._task, result._result


def as_displayed(name: str) -> str:
    """From 2.22 Ansible hides the secrets that it knows of in what it prints, and the history must show no more."""
    secrets = sys.modules.get("ansible.module_utils.secrets")
    return str(getattr(secrets, "mask_secrets", str)(name)).strip()


def module_of(task: Any) -> str:
    return str(task.action).rpartition(".")[2]


def is_rescued(task: Any) -> bool:
    child, parent = task, task._parent
    while parent is not None:
        if getattr(parent, "rescue", None) and any(inner._uuid == child._uuid for inner in parent.block):
            return True
        child, parent = parent, parent._parent
    return False


def git_facts(folder: Path) -> Json:
    root = next((parent for parent in (folder, *folder.parents) if os.path.exists(parent / ".git")), None)

    def git(*arguments: str) -> str | None:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=", *arguments]
            done = subprocess.run(command, cwd=root, input=b"", capture_output=True, check=True, timeout=1)
            return done.stdout.decode(errors="replace").strip()
        return None

    if root is None:
        return {}
    commit, _, branch = (git("rev-parse", "HEAD", "--abbrev-ref", "HEAD") or "").partition("\n")
    changes = git("status", "--porcelain")
    return {
        "repository": str(root),
        "git_remote": re.sub(r"//[^/]*@", "//", git("ls-remote", "--get-url") or "") or None,
        "git_commit": commit or None,
        "git_branch": branch if branch not in ("", "HEAD") else None,
        "git_dirty": None if changes is None else bool(changes),
    }


def ci_url() -> str | None:
    for template in CI_URLS:
        with contextlib.suppress(KeyError):
            return template.format_map({name: value for name, value in os.environ.items() if value})
    return None


def split_labels(labels: Any) -> list[str]:
    return [
        str(label)
        for label in (labels if isinstance(labels, (list, tuple)) else str(labels or "").split(","))
        if label != ""
    ]


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "playlog"
    CALLBACK_NEEDS_ENABLED = CALLBACK_NEEDS_WHITELIST = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lock = threading.RLock()
        self.run: Run | None = None
        self.sender: Sender | None = None
        self.has_warned = False
        self.notices: set[str] = set()
        # Ansible's recap and custom stats accumulate over the playbooks of a command.
        self.carried: dict[str, dict[str, int]] = {}
        self.records: dict[tuple[str, str], Any] = {}
        self.hidden_records: set[str] | None = set()
        self.play_uuid, self.batch, self.is_free = None, 0, False
        self.tasks: dict[tuple[str, str], Task] = {}
        self.latest: dict[str, Task] = {}
        self.running: dict[tuple[str, str], Json] = {}
        self.has_hidden = False
        self.error: str | None = None

    def warn(self, text: str) -> None:
        if not self.has_warned:
            self.has_warned = True
            with contextlib.suppress(Exception):
                self._display.display(f"[WARNING]: playlog: {text}", color=constants.COLOR_WARN, stderr=True)

    def write(self, kind: str, **fields: Any) -> int:
        return self.run.write(kind, fields) if self.run else 0

    def close(self) -> None:
        run, self.run = self.run, None
        if run:
            run.close()

    @hook
    def v2_playbook_on_start(self, playbook: Any) -> None:
        self.abort()
        arguments, self.secrets = context.CLIARGS, getattr(self, "secrets", None) or Secrets(playbook._loader)
        self.options = {name: self.get_option(name) for name in re.findall(r"key: (\w+)", DOCUMENTATION)}
        url = str(self.options["url"]).strip().rstrip("/")
        url = re.sub(r"//[^/]*@", "//", url if "://" in url else f"http://{url}")
        if self.sender is None:
            state = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
            spool = Path(self.options["spool_dir"] or state / "playlog/spool").absolute()
            self.sender = Sender(url, spool, self.options.get)
        self.run = Run(self.sender)
        path = None if playbook._file_name == "__adhoc_playbook__" else os.path.abspath(playbook._file_name)
        sources = arguments.get("inventory") or ()
        sources = [sources] if isinstance(sources, str) else sources
        user = str(os.getuid())
        with contextlib.suppress(KeyError, OSError):
            user = getpass.getuser()
        self.write(
            "run_start",
            format=1,
            uuid=self.run.journal.run,
            at=now(),
            url=url,
            owner=process(os.getpid()),
            name=self.options["name"] or None,
            labels=split_labels(self.options["labels"]),
            playbook=path,
            inventory=",".join(s.strip(",") if "," in s else os.path.abspath(s) for s in sources) or None,
            host_limit=arguments.get("subset"),
            tags=sorted(arguments.get("tags") or ()),
            skip_tags=sorted(arguments.get("skip_tags") or ()),
            check_mode=bool(arguments.get("check")),
            controller=socket.gethostname(),
            user=user,
            ansible_version=release.__version__,
            python_version=platform.python_version(),
            callback_version=VERSION,
            ci_url=ci_url(),
            arguments={
                **self.secrets.plain({name: arguments[name] for name in ARGUMENTS.split() if name in arguments}),
                **{name: "(withheld)" for name in ("extra_vars", "module_args") if arguments.get(name)},
            },
            **(git_facts(Path(path).parent) if path else {}),
        )
        self.sender.own.append(self.run.journal)
        if self.sender.ident is None:
            self.sender.start()
            atexit.register(self.finish, os.getpid())
        # Programs read these two kinds of output.
        is_data = path is None or "json" in str(constants.DEFAULT_STDOUT_CALLBACK)
        self._display.display(f"playlog: recording {url}/runs/{self.run.journal.run}", stderr=is_data)
        self.playbook_path = path

    def record_file(self, path: str | None, hidden_line: int = 0) -> None:
        """`hidden_line` is where a task is that is known to be under no_log."""
        if self.run and path and path not in self.run.files and self.options["record_files"]:
            self.run.files.add(path)
            source = ""
            with contextlib.suppress(OSError):
                source = Path(path).read_bytes().decode(errors="replace") if os.path.getsize(path) <= FILE_BYTES else ""
            shown, there = without_no_log(source), slice(hidden_line - 1, hidden_line + 2)
            # A whole file can be under no_log without saying so, through what includes it.
            is_hidden = hidden_line and shown.split("\n")[there] == source.split("\n")[there]
            if source and not source.startswith("$ANSIBLE_VAULT") and not is_hidden:
                self.write("file", path=path, content=self.secrets.mask(shown))

    def record_notices(self) -> None:
        """No hook tells of them, but Ansible keeps what it has printed. From 2.19 that ignores no_log."""
        is_hidden = self.has_hidden or any(turn["is_hidden"] for turn in self.running.values())
        for level, printed in (("warning", "_warns"), ("deprecation", "_deprecations"), ("error", "_errors")):
            for line in [line for line in list(getattr(self._display, printed, ())) if line not in self.notices]:
                self.notices.add(line)
                text = re.sub(r"^\s*(\[[A-Z ]+\]:|ERROR!)\s*", "", line).strip()
                if not text.startswith("Task failed") and (not is_hidden or text == "User interrupted execution"):
                    self.record_notice(level, text)
        self.has_hidden = False

    def record_notice(self, level: str, text: str) -> None:
        text = self.secrets.mask(text if level == "error" or "\nOrigin: " in text else " ".join(text.split()))[:65536]
        gist = level + " ".join(text.partition("\nOrigin: ")[0].split())
        if gist not in self.notices:
            self.notices.add(gist)
            self.write("notice", level=level, text=text, at=now())
            self.error = text.partition("\n\n")[0] if level == "error" else self.error

    @hook
    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.batch = self.batch + 1 if play._uuid == self.play_uuid else 1
        self.play_uuid, self.is_free = play._uuid, str(play.strategy).endswith(("free", "host_pinned"))
        pattern = play.hosts if isinstance(play.hosts, str) else ",".join(map(str, play.hosts))
        batch = self.batch if play.serial else None
        self.play = self.write(
            "play_start", name=as_displayed(play.get_name()), at=now(), host_pattern=pattern, batch=batch
        )
        manager = play.get_variable_manager()
        variables = manager.get_vars(play=play) if self.batch == 1 else {}
        # Reading hostvars would template every host's variables.
        self.secrets.learn([value for name, value in variables.items() if name not in ("hostvars", "vars")])
        self.secrets.learn_loaded_files()
        for source in context.CLIARGS.get("extra_vars") or ():
            self.secrets.learn_file(os.path.expanduser(source[1:]) if source.startswith("@") else "")
        for source in manager._inventory._sources:
            (self.secrets.learn_folder if os.path.isdir(source) else self.secrets.learn_file)(source)
        self.record_notices()
        self.tasks, self.latest, self.running = {}, {}, {}
        self.record_file(None if constants.DEFAULT_NO_LOG else self.playbook_path)
        if self.batch == 1:
            self.record_naming(variables, play._loader)

    def record_naming(self, variables: Json, loader: Any) -> None:
        def value(name: str) -> Any:
            with contextlib.suppress(Exception):  # It may refer to a host's variables.
                return self.secrets.plain(Templar(loader=loader, variables=variables).template(variables[name]))

        named = [name for name in ("playlog_name", "ara_playbook_name") if name in variables]
        name = value(named[0]) if named else None
        labelled = [name for name in ("playlog_labels", "ara_playbook_labels") if name in variables]
        labels = [label for name in labelled for label in split_labels(value(name))]
        if name or labels:
            self.write("run_update", name=str(name) if name else None, labels=labels)

    @hook
    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False, is_handler: bool = False) -> None:
        self.record_notices()
        self.error, key = None, (task._uuid, as_displayed(task.get_name()))
        # The hook comes for each host under the free strategies, and for meta tasks.
        known = self.tasks.get(key)
        if self.run and (known is None or not (self.is_free or known.number == self.run.counts["task_start"])):
            path, _, line = (task.get_path() or "").rpartition(":")
            for folder in task.get_search_path():
                self.secrets.learn_folder(folder)
            self.record_file(path, int(line) if task.no_log and line.isdigit() else 0)
            fields = {
                "play": self.play,
                "name": key[1],
                "action": str(getattr(task, "resolved_action", None) or task.action),
                "role": task._role.get_name() if task._role else None,
                "tags": sorted({str(tag) for tag in task.tags}),
                "path": path or None,
                "line": int(line) if path and line.isdigit() else None,
                "handler": is_handler,
                "check_mode": task.check_mode if isinstance(task.check_mode, bool) else None,
            }
            self.tasks[key] = Task(self.run, fields)
        self.latest[task._uuid] = self.tasks[key]

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task, is_handler=True)

    @hook
    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self.secrets.learn_loaded_files()
        self.running.pop((host.get_name(), task._uuid), None)
        turn = self.turn(host.get_name(), task)
        if self.run and host.get_name() in turn["task"].hosts:
            again = Task(self.run, turn["task"].fields)
            turn["task"] = self.latest[task._uuid] = self.tasks[task._uuid, again.fields["name"]] = again
        turn["task"].hosts.add(host.get_name())
        turn["started_at"] = now()

    def turn(self, host: str, task: Any) -> Json:
        """What is known so far of this host's go at the task."""
        if task._uuid not in self.latest:
            self.v2_playbook_on_task_start(task)
        key = (host, task._uuid)
        if key not in self.running:
            known = {"task": self.latest[task._uuid], "is_hidden": bool(task.no_log)}
            self.running[key] = {**known, "started_at": None, "items": [], "retries": []}
        return self.running[key]

    def detail(self, task: Any, data: Json) -> Json:
        self.secrets.learn_named_files(task)
        if "censored" in data or task.no_log is True:
            self.has_hidden = True
            return {"payload": {"censored": "hidden by no_log"}}
        for text in data.get("warnings") or ():
            self.record_notice("warning", str(self.secrets.plain(text)))
        if not self.options["record_payloads"]:
            return {}
        payload = self.secrets.plain(
            {key: value for key, value in data.items() if not str(key).startswith("_ansible_")}
        )
        if isinstance(payload.get("ansible_facts"), dict):
            payload["ansible_facts"].pop("ansible_env", None)
            if not self.options["record_facts"] and module_of(task).endswith(("setup", "_facts")):
                del payload["ansible_facts"]
        if payload.get("exception") == "(traceback unavailable)":
            del payload["exception"]
        detail = {"payload": payload}
        if payload.get("diff") and payload.get("changed") and (task.diff or context.CLIARGS.get("diff")):
            with contextlib.suppress(Exception):  # A module may return a diff of any shape.
                detail["diff"] = re.sub(r"\x1b\[[0-9;]*m", "", self._get_diff(payload["diff"])) or None
        return detail

    def label(self, data: Json) -> str | None:
        label = self.secrets.plain(self._get_item_label(data)) if self.options["record_payloads"] else None
        return label if label is None or isinstance(label, str) else json.dumps(label, ensure_ascii=False)

    def record_item(self, result: Any, status: str) -> None:
        host, task, data = parts(result)
        changed = bool(result.is_changed())
        status = "unreachable" if data.get("unreachable") else "changed" if status == "ok" and changed else status
        item = {"status": status, "changed": changed, **self.detail(task, data)}
        if "censored" not in item.get("payload", ()):
            item.update(label=self.label(data), delegated_to=None if status == "skipped" else self.delegate(task))
        self.turn(host, task)["items"].append(item)

    def delegate(self, task: Any) -> str | None:
        return str(task.delegate_to) if task.delegate_to and "{{" not in str(task.delegate_to) else None

    def record_result(self, result: Any, status: str, is_unreachable: bool = False) -> None:
        host, task, data = parts(result)
        turn, changed = self.turn(host, task), bool(result.is_changed())
        if status == "ok" and module_of(task) in INCLUDES:
            self.has_hidden, turn["is_hidden"] = self.has_hidden or turn["is_hidden"], False
            return  # The recap counts the included files instead.
        del self.running[host, task._uuid]
        items = turn["items"]
        detail = self.detail(task, {key: value for key, value in data.items() if key != "results" or not items})
        self.has_hidden |= turn["is_hidden"]
        if module_of(task) == "set_stats" and self.has_hidden and self.hidden_records is not None:
            keys = task.args.get("data")
            self.hidden_records = None if items or not isinstance(keys, Mapping) else self.hidden_records | set(keys)
        delegates = [item.get("delegated_to") for item in items] or [status != "skipped" and self.delegate(task)]
        is_gathering = module_of(task) in ("setup", "gather_facts") and "ansible_facts" in detail.get("payload", ())
        number = self.write(
            "result",
            task=turn["task"].number,
            host=host,
            status="changed" if status == "ok" and changed else status,
            changed=changed,
            unreachable=is_unreachable or None,
            delegated_to=", ".join(dict.fromkeys(filter(None, delegates))) or None,
            started_at=turn["started_at"],
            at=now(),
            facts=is_gathering or None,
            item_count=len(items) or None,
            items=items or None,
            retries=turn["retries"] or None,
            **detail,
        )
        if self.run and status in ("failed", "rescued"):
            self.run.failures.setdefault(host, []).append((status, module_of(task) in INCLUDES, number))

    @hook
    def v2_runner_on_ok(self, result: Any) -> None:
        self.record_result(result, "ok")

    @hook
    def v2_runner_on_skipped(self, result: Any) -> None:
        self.record_result(result, "skipped")

    @hook
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.record_result(
            result, "ignored" if ignore_errors else "rescued" if is_rescued(parts(result)[1]) else "failed"
        )

    @hook
    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.record_result(result, "ignored" if parts(result)[1].ignore_unreachable else "unreachable", True)

    @hook
    def v2_runner_item_on_ok(self, result: Any) -> None:
        self.record_item(result, "ok")

    @hook
    def v2_runner_item_on_failed(self, result: Any) -> None:
        self.record_item(result, "failed")

    @hook
    def v2_runner_item_on_skipped(self, result: Any) -> None:
        self.record_item(result, "skipped")

    @hook
    def v2_runner_retry(self, result: Any) -> None:
        host, task, data = parts(result)
        retries = self.turn(host, task)["retries"]
        retries.append({"attempt": len(retries) + 1, "at": now(), "payload": self.detail(task, data).get("payload")})

    @hook
    def v2_playbook_on_include(self, included: Any) -> None:
        task, variables = included._task, getattr(included, "_vars", None) or {}
        is_shown = self.options["record_payloads"] and not task.no_log
        label = self.label(variables) if is_shown and "ansible_loop_var" in variables else None
        for host in included._hosts:
            turn = self.turn(host.get_name(), task)
            self.write(
                "result",
                task=turn["task"].number,
                host=host.get_name(),
                status="ok",
                changed=False,
                started_at=turn["started_at"],
                at=now(),
                payload={"include": self.secrets.plain(included._filename)} if is_shown else None,
                items=None if label is None else [{"label": label, "status": "ok", "changed": False}],
            )
            turn["is_hidden"] = False

    @hook
    def v2_playbook_on_stats(self, stats: Any) -> None:
        self.running = {}
        self.record_notices()
        for host, records in stats.custom.items():
            for key, value in records.items():
                is_hidden = self.hidden_records is None or key in self.hidden_records
                value = "hidden by no_log" if is_hidden else self.secrets.plain(value)
                if (host, key) not in self.records or self.records[host, key] != value:
                    self.records[host, key] = value
                    self.write("record", key=str(key), host=None if host == "_run" else host, value=value)
        rows = {host: stats.summarize(host) for host in stats.processed}
        for host, row in rows.items():
            row["failed"] = row.pop("failures")
            # Whether a failure was rescued is our own reading of the blocks until Ansible's count settles it.
            # It counts a file that cannot be included as failed, even where a rescue follows.
            failures = sorted(
                self.run.failures.get(host, ()) if self.run else (), key=lambda f: (f[0] != "rescued", *f[1:])
            )
            rescues = row["rescued"] - self.carried.get(host, {}).get("rescued", 0)
            for rank, (provisional, _, number) in enumerate(failures):
                status = "rescued" if rank < rescues else "failed"
                if status != provisional:
                    self.write("amend", result=number, status=status)
        carried, self.carried = self.carried, rows
        self.write("recap", hosts=rows, carried=carried or None)
        self.write("run_end", ending="finished", at=now())
        self.close()

    @hook
    def abort(self) -> None:
        self.record_notices()
        self.write("run_end", ending="aborted", at=now(), error=self.error and self.error[:4000])
        self.close()

    def finish(self, pid: int) -> None:
        if pid != os.getpid() or self.sender is None:
            return
        self.abort()
        self.sender.is_ending.set()
        with contextlib.suppress(KeyboardInterrupt):
            self.sender.join(max(0, self.sender.option("final_wait") - 0.25))
        waiting = [str(journal.path) for journal in self.sender.own]
        if waiting:
            reason = self.sender.failure or "no answer in time"
            self.warn(
                f"could not send the run to {self.sender.url} ({reason}). It is waiting in {' and '.join(waiting)} "
                "and goes with the next run, or with `playlog flush`."
            )
        elif self.sender.refusal:
            self.warn(self.sender.refusal)

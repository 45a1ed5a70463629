"""Finds the strings that came from a vault, and gives them to the masker.

No hook says what Ansible has decrypted, and much is decrypted only in workers. So the callback looks for vaulted
values and files itself, and decrypts them with the command's own passwords.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .ansible_api import AnsibleLoader, ciphertext_of, is_vaulted, module_of
from .events import MIB
from .masking import MAX_NESTING, Masker

VAULT_HEADER = b"$ANSIBLE_VAULT"
YAML_SUFFIXES = (".yml", ".yaml")
MAX_SEARCHED_FILE_BYTES = 8 * MIB

# Lookups and modules take their files from these places, under the folder of a playbook or a role.
SEARCHED_PATTERNS = ("*", "vars/**/*", "files/**/*", "templates/**/*")
MAX_FILES_PER_PATTERN = 1000

# Matches the header and the lines of hex digits in:
#   password: !vault |
#     $ANSIBLE_VAULT;1.1;AES256
#     6231336539666234
INLINE_VAULT = re.compile(rb"(?<= )\$ANSIBLE_VAULT;\S+(?:\s+[0-9a-f]+(?=\s*$))+", re.MULTILINE)

# Captures hunter2 from each of these lines: `password = hunter2`, `- token: 'hunter2'` and `"key": "hunter2",`.
SETTING_VALUE = re.compile(r"""^[ -]*["']?[\w.-]+["']? *(?:=|: ) *["']?(.*[^"', \r\n])""", re.MULTILINE)


@dataclass
class SecretFinder:
    """Each `learn_` method searches one kind of place, and adds the secrets that it finds to the masker."""

    loader: AnsibleLoader
    masker: Masker
    plaintext_by_ciphertext: dict[bytes, str] = field(default_factory=dict, repr=False)
    seen_variable_files: set[str] = field(default_factory=set)
    seen_other_files: set[str] = field(default_factory=set)
    seen_folders: set[str] = field(default_factory=set)
    loaded_file_count: int = 0

    def learn_variables(self, variables: Mapping[str, Any]) -> None:
        """Learns the `!vault` values among a play's variables."""
        # Reading `hostvars` would template every host's variables, and `vars` only repeats the rest.
        values = [value for name, value in variables.items() if name not in ("hostvars", "vars")]
        for value in leaf_values(values):
            if is_vaulted(value):
                self.learn_ciphertext(ciphertext_of(value))

    def learn_loaded_files(self) -> None:
        """Learns the files that Ansible has parsed. This is cheap when there is no new one."""
        paths = self.loader.loaded_paths()
        if len(paths) == self.loaded_file_count:
            return
        self.loaded_file_count = len(paths)
        for path in list(paths):
            self.learn_variable_file(path)

    def learn_extra_vars(self, extra_vars: str) -> None:
        """Learns the file that an argument such as `-e @secrets.yml` names."""
        if extra_vars.startswith("@"):
            self.learn_variable_file(os.path.expanduser(extra_vars[1:]))

    def learn_inventory(self, source: str) -> None:
        if os.path.isdir(source):
            self.learn_folder(source)
        else:
            self.learn_variable_file(source)

    def learn_task_files(self, task: Any) -> None:
        """Learns the files that the task's arguments name: those of `include_vars`, or any other module's `src`."""
        if module_of(task) == "include_vars":
            for path in include_vars_paths(task):
                self.learn_variable_file(path)
        elif "src" in task.args:
            for path in paths_named_by(task, "src"):
                self.learn_other_file(path)

    def learn_folder(self, folder: str) -> None:
        """Searches the places where lookups and modules find files, since no callback sees them decrypt one."""
        if folder in self.seen_folders:
            return
        self.seen_folders.add(folder)

        for pattern in SEARCHED_PATTERNS:
            with contextlib.suppress(OSError):
                for path in itertools.islice(Path(folder).glob(pattern), MAX_FILES_PER_PATTERN):
                    self.learn_other_file(path)

    def learn_variable_file(self, path: str | Path) -> None:
        """Learns a YAML or JSON file that Ansible has parsed. If the whole file is vaulted, each value is a secret.

        The file is read from disk, because Ansible may hold its content only in a worker.
        """
        if str(path) in self.seen_variable_files:
            return
        self.seen_variable_files.add(str(path))

        # A file that cannot be read or parsed must not cost the event that is being recorded.
        with contextlib.suppress(Exception):
            if not is_searchable(path):
                return
            plaintext = self.learn_file_content(Path(path).read_bytes())
            if plaintext:
                self.learn_every_value(self.loader.parse(plaintext))

    def learn_other_file(self, path: Path) -> None:
        """Learns a file of any format. If the whole file is vaulted, the value in each `key = value` line is a secret.

        Ansible's parser is not used, because it could print warnings about a file that the run never loads.
        """
        if str(path) in self.seen_other_files:
            return
        self.seen_other_files.add(str(path))

        # A file that cannot be read must not cost the event that is being recorded.
        with contextlib.suppress(Exception):
            if not is_searchable(path):
                return
            plaintext = self.learn_file_content(read_if_yaml_or_vaulted(path))
            for value in SETTING_VALUE.findall(plaintext):
                self.masker.add_secret(value)

    def learn_file_content(self, content: bytes) -> str:
        """Learns each vault in a file. Returns the plaintext if the whole file is one vault, and otherwise ""."""
        for ciphertext in INLINE_VAULT.findall(content):
            self.learn_ciphertext(ciphertext)
        if content.startswith(VAULT_HEADER):
            return self.learn_ciphertext(content)
        return ""

    def learn_every_value(self, document: Any) -> None:
        """Takes each string and whole number in a decrypted document as a secret."""
        for value in leaf_values(document):
            if is_vaulted(value):
                self.learn_ciphertext(ciphertext_of(value))
            elif isinstance(value, (str, int)):
                self.masker.add_secret(str(value))

    def learn_ciphertext(self, ciphertext: bytes) -> str:
        """Decrypts a vault and takes its plaintext as a secret. Returns the plaintext, or "" if no password fits."""
        # Decrypting costs milliseconds, so it is done once for each vault, however that is indented.
        ciphertext = b"\n".join(ciphertext.split())
        if ciphertext in self.plaintext_by_ciphertext:
            return self.plaintext_by_ciphertext[ciphertext]

        try:
            plaintext = self.loader.decrypt(ciphertext)
        except Exception:
            plaintext = ""
        self.plaintext_by_ciphertext[ciphertext] = plaintext
        self.masker.add_secret(plaintext)
        return plaintext


def leaf_values(value: Any, depth: int = 0) -> Iterator[Any]:
    """The values inside nested lists and mappings, down to MAX_NESTING. Keys are left out."""
    if not isinstance(value, (Mapping, list, tuple)):
        yield value
    elif depth < MAX_NESTING:
        children = value.values() if isinstance(value, Mapping) else value
        for child in children:
            yield from leaf_values(child, depth + 1)


def paths_named_by(task: Any, argument: str) -> list[Path]:
    """The places where Ansible may find the file that one of the task's arguments names. They need not exist."""
    name = task.args.get(argument)
    if not isinstance(name, str):
        return []

    paths = []
    for folder in task.get_search_path():
        paths.append(Path(folder, name))
        paths.append(Path(folder, "vars", name))
    return paths


def include_vars_paths(task: Any) -> Iterator[Path]:
    """The files that an `include_vars` task may read. A folder stands for everything under it."""
    for argument in ("file", "dir", "_raw_params"):
        for path in paths_named_by(task, argument):
            if os.path.isdir(path):
                yield from path.rglob("*")
            else:
                yield path


def is_searchable(path: str | Path) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) <= MAX_SEARCHED_FILE_BYTES


def read_if_yaml_or_vaulted(path: Path) -> bytes:
    """The file's content if it can hold a vault. Any other file is read no further than its start, and gives b""."""
    with path.open("rb") as file:
        start = file.read(len(VAULT_HEADER))
        if start == VAULT_HEADER or path.suffix in YAML_SUFFIXES:
            return start + file.read()
    return b""

"""Finds the secrets that the controller can know, and gives them to the masker.

They are what came from a vault, and the variables whose names say that they are secret. No hook says what Ansible has
decrypted, and much is decrypted only in workers. So the callback looks for vaulted values and files itself, and
decrypts them with the command's own passwords.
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

from .ansible_api import AnsibleLoader, ciphertext_of, is_vaulted, module_of, registered_names_of
from .documents import (
    is_secret_key,
    nested_values,
    parse_documents,
    texts_in_vaulted_documents,
    values_in_lines,
    values_in_table,
    values_under_secret_names,
)
from .events import MIB, Json
from .masking import Masker
from .names import is_setting_or_reference

VAULT_HEADER = b"$ANSIBLE_VAULT"
YAML_SUFFIXES = (".yml", ".yaml")
MAX_SEARCHED_FILE_BYTES = 8 * MIB

# Lookups and modules take their files from these places, under the folder of a playbook or a role.
SEARCHED_PATTERNS = ("*", "vars/**/*", "files/**/*", "templates/**/*")
MAX_FILES_PER_PATTERN = 1000
# Through `hostvars`, a task can read the variables of any host and group, even of one that the run leaves out.
INVENTORY_VARIABLE_FOLDERS = ("group_vars", "host_vars")

# Matches the header and the lines of hex digits in:
#   password: !vault |
#     $ANSIBLE_VAULT;1.1;AES256
#     6231336539666234
INLINE_VAULT = re.compile(rb"(?<= )\$ANSIBLE_VAULT;\S+(?:\s+[0-9a-f]+(?=\s*$))+", re.MULTILINE)
# Matches from the lookup to the end of the line in `{{ lookup('file', 'secrets/db.yml') }}`.
LOOKUP_CALL = re.compile(rb"(?:lookup|query|\bq)\(.*")
# Matches `secrets/db.yml` and `~/.keys/db`, but no word without a slash.
PATH_WITH_FOLDER = re.compile(rb"(?<![\w.~-])[\w.~-]*/[\w./~-]+")
# Matches the first line that is neither blank, a comment nor `---`, if it opens a list, as in a playbook or task file.
STARTS_WITH_LIST = re.compile(rb"(?:[ \t]*(?:#[^\r\n]*|---)?\r?\n)*[ \t]*- ")


@dataclass
class SecretFinder:
    """Each `learn_` method searches one kind of place, and adds the secrets that it finds to the masker."""

    loader: AnsibleLoader
    masker: Masker
    seen_ciphertexts: set[bytes] = field(default_factory=set, repr=False)
    seen_variable_files: set[str] = field(default_factory=set)
    seen_other_files: set[str] = field(default_factory=set)
    seen_folders: set[str] = field(default_factory=set)
    seen_inventory_folders: set[str] = field(default_factory=set)
    # Lookups name these paths. Each may be relative to any of `seen_folders`.
    looked_up_paths: set[str] = field(default_factory=set)
    loaded_file_count: int = 0

    def learn_variables(self, variables: Mapping[str, Any]) -> None:
        """Learns the `!vault` values among variables, and those with a secret's name. Templates are never rendered."""
        # Reading `hostvars` would template every host's variables, and `vars` only repeats the rest.
        own_variables = {name: value for name, value in variables.items() if name not in ("hostvars", "vars")}
        for value in nested_values(own_variables):
            if isinstance(value, dict):
                for named_value in values_under_secret_names(value):
                    self.learn_named_value(named_value)
            elif is_vaulted(value):
                self.learn_inline_vault(ciphertext_of(value))

    def learn_named_value(self, value: object) -> None:
        if isinstance(value, (str, int)) and not is_setting_or_reference(str(value)):
            self.masker.add_password(str(value))

    def learn_loaded_files(self) -> None:
        """Learns the files that Ansible has parsed. This is cheap when there is no new one."""
        paths = self.loader.loaded_paths()
        if len(paths) == self.loaded_file_count:
            return
        self.loaded_file_count = len(paths)
        for path in list(paths):
            self.learn_variable_file(path)

    def learn_inventory(self, source: str) -> None:
        if os.path.isdir(source):
            self.learn_folder(source)
        elif os.path.exists(source):
            self.learn_other_file(Path(source))
            self.learn_inventory_variables(os.path.dirname(source))

    def learn_inventory_variables(self, folder: str) -> None:
        if folder in self.seen_inventory_folders:
            return
        self.seen_inventory_folders.add(folder)
        for name in INVENTORY_VARIABLE_FOLDERS:
            for path in files_under(Path(folder, name)):
                self.learn_variable_file(path)

    def learn_result(self, task: Any, data: Json) -> None:
        """Learns the variables that a task has set and the files that it has read. Under `no_log`, `data` is empty."""
        if "ansible_loop_var" in data:
            self.learn_variables({"item": data.get(data["ansible_loop_var"])})
        if data.get("rc") == 0 and any(is_secret_key(name) for name in registered_names_of(task)):
            self.learn_named_value(data.get("stdout"))

        module = module_of(task)
        if module == "include_vars":
            for path in (*include_vars_paths(task), *data.get("ansible_included_var_files", ())):
                self.learn_variable_file(path)
        elif module in ("set_fact", "add_host"):
            self.learn_variables(task.args)
            self.learn_variables(data)
        elif module == "pause" and data.get("echo") is False:
            self.masker.add_password(str(data.get("user_input", "")))
        elif "src" in task.args:
            for path in paths_named_by(task, "src"):
                self.learn_other_file(path)

    def learn_folder(self, folder: str) -> None:
        """Searches the places where lookups and modules find files, since no callback sees them decrypt one."""
        if folder in self.seen_folders:
            return
        self.seen_folders.add(folder)

        for looked_up in list(self.looked_up_paths):
            self.learn_looked_up_file(folder, looked_up)
        self.learn_inventory_variables(folder)
        for pattern in SEARCHED_PATTERNS:
            with contextlib.suppress(OSError):
                for path in itertools.islice(Path(folder).glob(pattern), MAX_FILES_PER_PATTERN):
                    self.learn_other_file(path)

    def learn_lookups(self, content: bytes) -> None:
        """Learns the files that the lookups in a playbook or variable file name with a folder."""
        for call in LOOKUP_CALL.findall(content):
            paths = {path.decode() for path in PATH_WITH_FOLDER.findall(call)}
            for looked_up in paths - self.looked_up_paths:
                self.looked_up_paths.add(looked_up)
                for folder in self.seen_folders:
                    self.learn_looked_up_file(folder, looked_up)

    def learn_looked_up_file(self, folder: str, looked_up: str) -> None:
        self.learn_other_file(Path(folder, os.path.expanduser(looked_up)))
        # A path that seems absolute may follow a variable, as in `playbook_dir + '/secrets/db.yml'`.
        if looked_up.startswith("/"):
            self.learn_other_file(Path(folder + looked_up))

    def learn_variable_file(self, path: str | Path) -> None:
        """Learns a file that Ansible parses. It is read from disk, because Ansible may hold it only in a worker."""
        if str(path) in self.seen_variable_files:
            return
        self.seen_variable_files.add(str(path))

        # A file that cannot be read or parsed must not cost the event that is being recorded.
        with contextlib.suppress(Exception):
            if not is_searchable(path):
                return
            content = Path(path).read_bytes()
            self.learn_vaults_in(content, Path(path).suffix)
            if content.startswith(VAULT_HEADER):
                return
            self.learn_lookups(content)
            if not STARTS_WITH_LIST.match(content):
                self.learn_variables({"documents": parse_documents(content.decode(errors="replace"))})

    def learn_other_file(self, path: Path) -> None:
        """Learns the vaults in a file of any format."""
        if str(path) in self.seen_other_files:
            return
        self.seen_other_files.add(str(path))

        # A file that cannot be read must not cost the event that is being recorded.
        with contextlib.suppress(Exception):
            if is_searchable(path):
                self.learn_vaults_in(read_if_yaml_or_vaulted(path), path.suffix)

    def learn_vaults_in(self, content: bytes, suffix: str) -> None:
        """Learns a file's `!vault` values, or if the whole file is one vault, each value in it."""
        if not content.startswith(VAULT_HEADER):
            for ciphertext in INLINE_VAULT.findall(content):
                self.learn_inline_vault(ciphertext)
            return

        plaintext = self.decrypt_once(content)
        documents = parse_documents(plaintext)
        self.masker.add_secret(plaintext)
        if documents:
            values = list(texts_in_vaulted_documents(documents))
            # A password among them is masked from a shorter length than the rest.
            self.learn_variables({"documents": documents})
        else:
            values = [*values_in_lines(plaintext), *values_in_table(plaintext, suffix)]
        for value in values:
            self.learn_vaulted_text(value)

    def learn_inline_vault(self, ciphertext: bytes) -> None:
        # A value that was vaulted by itself is surely a password.
        plaintext = self.decrypt_once(ciphertext)
        self.masker.add_password(plaintext)
        self.learn_vaulted_text(plaintext)

    def learn_vaulted_text(self, text: str) -> None:
        if text.startswith(VAULT_HEADER.decode()):
            self.learn_inline_vault(text.encode())
            return
        self.masker.add_secret(text)
        # A value of several lines is often a whole configuration file.
        if "\n" in text.strip():
            for value in values_in_lines(text):
                self.masker.add_secret(value)

    def decrypt_once(self, ciphertext: bytes) -> str:
        """The plaintext of a vault. It is "" if no password fits, or if the vault has been decrypted before."""
        # Decrypting costs milliseconds, so a vault is recognised however it is indented.
        ciphertext = b"\n".join(ciphertext.split())
        if ciphertext in self.seen_ciphertexts:
            return ""
        self.seen_ciphertexts.add(ciphertext)
        try:
            return self.loader.decrypt(ciphertext)
        except Exception:
            return ""


def files_under(folder: Path) -> Iterator[Path]:
    """The files at any depth, also through links, which inventories often use to share variables."""
    seen_real_paths = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real_path = os.path.realpath(parent)
        if real_path in seen_real_paths:
            subfolders.clear()
            continue
        seen_real_paths.add(real_path)
        for name in names:
            yield Path(parent, name)


def paths_named_by(task: Any, argument: str) -> list[Path]:
    """The places where Ansible may find the file that one of the task's arguments names. They need not exist."""
    name = task.args.get(argument)
    if not isinstance(name, str):
        return []

    name = os.path.expanduser(name)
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
                yield from files_under(path)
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

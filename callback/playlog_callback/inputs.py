"""Keeps the vars files and templates that a run has used, and the names of the files that it cannot record.

A file is read when it is first used, because it may be edited while the run goes on. It is recorded only when the run
ends. By then every secret is known, and so is every task that used the file under `no_log`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import get_args

from .events import MIB
from .sources import Reason, obstacle_to_reading, read_source, without_no_log

MAX_INPUT_FILES = 2000
MAX_INPUT_CHARACTERS = 4 * MIB

# Each of these captures `base.j2` from a text that uses that template. The last group is empty if the name is computed.
TEMPLATE_REFERENCES = (
    # {% include "base.j2" %}
    re.compile(r"""\{%[-+]?\s*(?:include|import|from|extends)\s+(?:(["'])([^"'\n]+)\1(?=\s*(?:[-+]?%\}|[a-z])))?"""),
    # lookup('template', 'base.j2')
    re.compile(r"""\(\s*["'](?:ansible\.builtin\.)?template["']\s*,\s*(?:(["'])([^"'\n]+)\1(?=\s*[,)]))?"""),
)
# Matches the start of `lookup('file', 'id_rsa')`. What such a lookup reads is often a key, and is never recorded.
FILE_LOOKUP = re.compile(r"""(?:lookup|query|\bq)\(\s*["'](?:ansible\.builtin\.)?(?:file|ini|csvfile|unvault)["']""")


@dataclass
class InputFiles:
    text_by_path: dict[str, str] = field(default_factory=dict, repr=False)
    character_count: int = 0
    reason_by_path: dict[str, Reason] = field(default_factory=dict)
    # These files were used under `no_log`. Links are resolved, so that no other name leads to one of them.
    hidden_real_paths: set[str] = field(default_factory=set)
    # Through `hostvars`, a run can read the variables of hosts that it leaves out.
    mentions_hostvars: bool = False

    def has(self, path: str) -> bool:
        return path in self.text_by_path or path in self.reason_by_path

    def add(self, path: str, folders: list[str]) -> None:
        """Keeps a file, and the templates that it uses at any depth. Those are looked for in `folders`."""
        pending = [os.path.abspath(path)]
        while pending:
            current = pending.pop()
            if self.has(current):
                continue
            text = self.keep(current)
            if text:
                pending += self.templates_used_by(text, current, [*folders, os.path.dirname(current)])

    def keep(self, path: str) -> str | None:
        """Reads one file and returns its text, or else notes why it is left out."""
        if len(self.text_by_path) >= MAX_INPUT_FILES:
            self.leave_out(path, "too_many")
            return None
        source = read_source(path)
        if source is None:
            self.leave_out(path, obstacle_to_reading(path) or "unreadable")
            return None
        if self.character_count + len(source) > MAX_INPUT_CHARACTERS:
            self.leave_out(path, "too_many")
            return None

        text = without_no_log(source) if "no_log" in source else source
        self.text_by_path[path] = text
        self.character_count += len(source)
        return text

    def templates_used_by(self, text: str, place: str, folders: list[str]) -> list[str]:
        """The templates that a text includes or looks up. Other files that it reads are noted under `place`."""
        if "hostvars" in text:
            self.mentions_hostvars = True
        if FILE_LOOKUP.search(text):
            self.leave_out(place, "lookup")

        paths = []
        for pattern in TEMPLATE_REFERENCES:
            for _quote, name in pattern.findall(text):
                if not name or "{{" in name:
                    self.leave_out(place, "computed_name")
                    continue
                path = find_file(name, folders, "templates")
                if path:
                    paths.append(path)
        return paths

    def leave_out(self, path: str, reason: Reason) -> None:
        self.reason_by_path.setdefault(path, reason)

    def hide(self, paths: Iterable[str], place: str) -> None:
        """Keeps files out of the record. Their names may be secret too, so only the `place` that used them is named."""
        for path in paths:
            self.hidden_real_paths.add(os.path.realpath(path))
            self.leave_out(place, "no_log")

    def recordable(self) -> Iterator[tuple[str, str]]:
        """The path and the text of each file that may be recorded."""
        for path, text in self.text_by_path.items():
            if not self.hidden_real_paths or os.path.realpath(path) not in self.hidden_real_paths:
                yield path, text

    def left_out_paths(self) -> list[str]:
        """The paths that have a reason, in the order of the reasons, so that a limit cuts off the least telling."""
        reasons = get_args(Reason)
        return sorted(self.reason_by_path, key=lambda path: (reasons.index(self.reason_by_path[path]), path))


def find_file(name: str, folders: list[str], subfolder: str) -> str | None:
    return next(existing_paths(name, folders, subfolder), None)


def existing_paths(name: str, folders: list[str], subfolder: str) -> Iterator[str]:
    """The places where a file of this name is, in the order in which Ansible looks."""
    name = os.path.expanduser(name)
    for folder in folders:
        for path in (os.path.join(folder, subfolder, name), os.path.join(folder, name)):
            if os.path.exists(path):
                yield os.path.abspath(path)

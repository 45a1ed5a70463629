"""Records the values of the variables that `record_vars` names.

They are read for each host when its batch ends, so that the inventory's and those that tasks set count too.
"""

from __future__ import annotations

import json
import re
from typing import Any

from .ansible_api import host_variables_of, is_vaulted, render_variable
from .events import Json
from .masking import MASK
from .names import is_secret_name
from .selection import write_host_sets
from .state import Run

MAX_VARIABLES = 50
# The daemon cuts a value to 2,048 bytes after it has masked it. One that is far longer is not sent at all.
MAX_VALUE_LENGTH = 16 * 1024
# Any other lookup may be slow or have an effect, so recording must not run it again.
HARMLESS_LOOKUPS = {"env", "file", "ini", "vars"}
# Matches `lookup('ansible.builtin.env'`, and captures `env`. It captures nothing if the name is computed.
LOOKUP_NAME = re.compile(r"""\b(?:lookup|query|q)\s*\(\s*(?:["'](?:ansible\.builtin\.)?([\w.]+)["'])?""")
# Matches `{{ prefix ~ number }}` or `{% if debug %}`.
JINJA_TAG = re.compile(r"\{[{%].*?[}%]\}", re.S)
VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*")


def read_variables(run: Run, *, is_aborted: bool) -> None:
    """Reads them for the batch that has just ended. An aborted run must end quickly, so one host stands for all."""
    batch = run.selection.batch
    names = run.command.options.record_vars[:MAX_VARIABLES]
    if not names:
        return
    for host in batch.hosts[:1] if is_aborted else batch.hosts:
        run.variables_by_host.setdefault(host, {}).update(values_for(run, batch.play, host, names))


def values_for(run: Run, play: Any, host: str, names: list[str]) -> Json:
    """Leaves out a variable that the host lacks, or that cannot be rendered for it."""
    try:
        variables = host_variables_of(play, host)
    except Exception:
        return {}

    values = {}
    for name in names:
        if name not in variables:
            continue
        if is_vaulted(variables[name]) or is_secret_name(name):
            values[name] = MASK
            continue
        if needs_other_lookup(variables, name):
            values[name] = "(from a lookup)"
            continue
        try:
            value = run.command.masker.masked_json(render_variable(play, variables, name))
        except Exception:
            continue
        values[name] = value if len(json.dumps(value)) <= MAX_VALUE_LENGTH else "(too long…)"
    return values


def needs_other_lookup(variables: Json, name: str) -> bool:
    """Whether the variable, or one that its templates name, calls a lookup that is not harmless."""
    seen = {name}
    unread = [variables[name]]
    while unread:
        value = unread.pop()
        if isinstance(value, dict):
            unread.extend(value.values())
        elif isinstance(value, list):
            unread.extend(value)
        elif isinstance(value, str):
            templates = " ".join(JINJA_TAG.findall(value))
            if not HARMLESS_LOOKUPS.issuperset(LOOKUP_NAME.findall(templates)):
                return True
            # The variable `vars` holds all the others, most of which this one does not need.
            names = {word for word in VARIABLE_NAME.findall(templates) if word in variables and word != "vars"} - seen
            seen.update(names)
            unread.extend(variables[other] for other in names)
    return False


def record_variables(run: Run) -> None:
    """A value is the run's if every host that has the variable has that value. Any other is recorded by host."""
    if not run.command.options.record_vars:
        return
    common: Json = {}
    differing = set()
    for values in run.variables_by_host.values():
        for name, value in values.items():
            if common.setdefault(name, value) != value:
                differing.add(name)
    agreed = {name: value for name, value in common.items() if name not in differing}
    lacking = {name for name in agreed if any(name not in values for values in run.variables_by_host.values())}
    run.write("run_update", {"variables": agreed, "varying_variables": sorted(differing | lacking) or None})

    host_sets: dict[str, Json] = {}
    for host, values in run.variables_by_host.items():
        own = {name: value for name, value in values.items() if name in differing}
        own.update(dict.fromkeys(lacking.difference(values)))
        if own:
            host_set = host_sets.setdefault(json.dumps(own, sort_keys=True), {"names": [], "variables": own})
            host_set["names"].append(host)
    write_host_sets(run, list(host_sets.values()))

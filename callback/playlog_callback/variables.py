"""Records the values of the variables that `record_vars` names.

They are read for each host when its batch ends, so that the inventory's and those that tasks set count too.
"""

from __future__ import annotations

import json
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
        try:
            value = run.command.masker.masked_json(render_variable(play, variables, name))
        except Exception:
            continue
        values[name] = value if len(json.dumps(value)) <= MAX_VALUE_LENGTH else "(too long…)"
    return values


def record_variables(run: Run) -> None:
    """A value is the run's if every host that has the variable has that value. Any other is recorded by host."""
    if not run.command.options.record_vars:
        return
    common: Json = {}
    varying = set()
    for values in run.variables_by_host.values():
        for name, value in values.items():
            if common.setdefault(name, value) != value:
                varying.add(name)

    agreed = {name: value for name, value in common.items() if name not in varying}
    run.write("run_update", {"variables": agreed, "varying_variables": sorted(varying) or None})

    host_sets: dict[str, Json] = {}
    for host, values in run.variables_by_host.items():
        own = {name: value for name, value in values.items() if name in varying}
        if own:
            host_set = host_sets.setdefault(json.dumps(own, sort_keys=True), {"names": [], "variables": own})
            host_set["names"].append(host)
    write_host_sets(run, list(host_sets.values()))

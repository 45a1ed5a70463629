"""Works out which vars files and templates a run uses, and records them at its end. `inputs` keeps them until then.

No hook says which files Ansible reads. Some are in its cache of parsed files, and the rest are found by their names.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Callable

from .ansible_api import (
    extra_var_files,
    host_variables_of,
    inventory_sources_of,
    is_no_log_the_default,
    is_role_under_no_log,
    module_of,
    render_variable,
    role_folder_of,
    role_of,
    roles_of,
    uuid_of,
)
from .documents import nested_values
from .events import Json
from .git import git_root
from .inputs import existing_paths, find_file
from .secrets import INVENTORY_VARIABLE_FOLDERS, include_vars_paths
from .sources import without_rewritten_secrets
from .state import PlayUsage, Run

MAX_UNRECORDED_FILES = 50
# Working out a host's variables costs milliseconds, so a templated name in `vars_files` is rendered for this many.
MAX_RENDERED_HOSTS = 100

ROLE_VARIABLE_FOLDERS = ("defaults", "vars", "meta")
TEMPLATE_MODULES = ("template", "win_template")
# These send a file from the controller as it is. Such files are often keys or archives, so they are only named.
COPYING_MODULES = ("copy", "win_copy", "script", "unarchive", "assemble", "patch", "synchronize")


def following_files(function: Callable[..., None]) -> Callable[..., None]:
    """Calls the function only while the run's files are followed.

    A fault must not cost the event that is being recorded. It may have missed a `no_log`, so it ends the following, and
    the run then records no vars file or template.
    """

    @functools.wraps(function)
    def guarded_function(run: Run, *args: Any) -> None:
        if not run.command.options.record_files or run.usage.has_failed:
            return
        try:
            function(run, *args)
        except Exception:
            run.usage.has_failed = True

    return guarded_function


@following_files
def note_play_files(run: Run, play: Any) -> None:
    """Notes what a play has from its start: extra vars, the inventory, `vars_files` and the files of its roles."""
    note_late_files(run)
    folder = os.path.abspath(run.command.secrets.loader.playbook_folder())
    run.usage.play = PlayUsage(play, folder, is_no_log=bool(play.no_log) or is_no_log_the_default())

    note_extra_vars_files(run)
    add_inventory_variable_folders(run, folder)
    for source in inventory_sources_of(play):
        if os.path.exists(source):
            path = os.path.abspath(source)
            run.inputs.leave_out(path, "inventory")
            add_inventory_variable_folders(run, path if os.path.isdir(path) else os.path.dirname(path))

    for entry in play.get_vars_files():
        names = entry if isinstance(entry, list) else [entry]
        if any("{" in str(name) for name in names):
            run.usage.play.templated_vars_files.append(names)
        else:
            note_vars_files_entry(run, names)

    for role in roles_of(play):
        note_role_files(run, role, is_no_log=bool(role.no_log))
        for dependency in role.get_all_dependencies():
            note_role_files(run, dependency, is_no_log=bool(role.no_log or dependency.no_log))
    if not run.usage.play.is_no_log:
        note_looked_up_templates(run, play.vars, place_of_play(run), [folder])


def note_variable_files(run: Run, paths: Iterable[str], folders: list[str], *, is_no_log: bool = False) -> None:
    if is_no_log or run.usage.play.is_no_log:
        run.inputs.hide(paths, place_of_play(run))
        return
    for path in paths:
        add_variable_file(run, path, folders)


def add_variable_file(run: Run, path: str, folders: list[str]) -> None:
    run.inputs.add(path, folders)
    # The file may hold a secret that another file overrides, and which is therefore not yet known.
    if path in run.inputs.text_by_path:
        run.command.secrets.learn_variable_file(path)


def place_of_play(run: Run) -> str:
    return run.playbook_path or run.usage.play.folder


def note_extra_vars_files(run: Run) -> None:
    """A file outside the project is left out, since that is where CI systems and AWX put the secrets of a job."""
    playbook_folder = Path(run.playbook_path).parent if run.playbook_path else Path.cwd()
    project = git_root(playbook_folder) or playbook_folder

    for path in extra_var_files():
        if project.resolve() in Path(path).resolve().parents:
            note_variable_files(run, [path], [run.usage.play.folder])
        else:
            run.inputs.leave_out(path, "outside_project")


def note_vars_files_entry(run: Run, names: list[str]) -> None:
    """An entry may list several names, of which Ansible takes the first that exists."""
    folders = [run.usage.play.folder]
    for name in names:
        # Only some versions of Ansible look in `vars` first, so a file in either place is taken.
        paths = list(existing_paths(str(name), folders, "vars"))
        if paths:
            note_variable_files(run, paths, folders)
            return


def note_late_files(run: Run) -> None:
    """Notes the `vars_files` with templated names. This waits for the play's end, since they may depend on facts."""
    usage = run.usage.play
    if not usage.templated_vars_files:
        return
    if len(usage.hosts) > MAX_RENDERED_HOSTS:
        run.inputs.leave_out(place_of_play(run), "computed_name")

    for host in sorted(usage.hosts)[:MAX_RENDERED_HOSTS]:
        try:
            variables = host_variables_of(usage.play, host)
            for names in usage.templated_vars_files:
                variables["playlog_file_names"] = names
                note_vars_files_entry(run, render_variable(usage.play, variables, "playlog_file_names"))
        except Exception:
            run.inputs.leave_out(place_of_play(run), "computed_name")


def note_role_files(run: Run, role: Any, *, is_no_log: bool) -> None:
    """Notes the defaults, vars and metadata that Ansible has parsed for the role."""
    folder = role_folder_of(role)
    prefixes = tuple(os.path.join(folder, name, "") for name in ROLE_VARIABLE_FOLDERS)
    paths = [path for path in list(run.command.secrets.loader.loaded_paths()) if path.startswith(prefixes)]
    note_variable_files(run, paths, [folder, run.usage.play.folder], is_no_log=is_no_log)


def add_inventory_variable_folders(run: Run, parent: str) -> None:
    """Ansible resolves the links in these paths, and which of them depends on its version."""
    for name in INVENTORY_VARIABLE_FOLDERS:
        folder = os.path.join(parent, name, "")
        for resolved in (folder, os.path.realpath(folder), os.path.join(os.path.realpath(parent), name)):
            run.usage.folder_by_resolved[os.path.join(resolved, "")] = folder


def inventory_variable_path(run: Run, path: str) -> str | None:
    """The path as the user knows it, if the file is in a `group_vars` or `host_vars` folder of this run."""
    for resolved, folder in run.usage.folder_by_resolved.items():
        if path.startswith(resolved):
            return folder + path[len(resolved) :]
    return None


@following_files
def note_host_files(run: Run, host: str) -> None:
    """Notes the `group_vars` and `host_vars` that Ansible has just parsed for a host. It is cheap if none is new."""
    usage = run.usage.play
    usage.hosts.add(host)
    loaded_paths = run.command.secrets.loader.loaded_paths()
    if len(loaded_paths) == usage.loaded_file_count:
        return

    new_paths = list(loaded_paths)[usage.loaded_file_count :]
    usage.loaded_file_count += len(new_paths)
    for loaded_path in new_paths:
        path = inventory_variable_path(run, loaded_path)
        if path and not run.inputs.has(path):
            note_variable_files(run, [path], [usage.folder])


@following_files
def note_task_files(run: Run, task: Any) -> None:
    """Notes the files of a role that the task was included with, and the templates that the task looks up."""
    role = role_of(task)
    if role is not None and uuid_of(role) not in run.usage.play.role_uuids:
        run.usage.play.role_uuids.add(uuid_of(role))
        note_role_files(run, role, is_no_log=is_role_under_no_log(task))

    if not task.no_log:
        note_looked_up_templates(
            run, [task.args, task.vars, task.loop], place_of_task(run, task), folders_of(run, task)
        )


def note_looked_up_templates(run: Run, values: Any, place: str, folders: list[str]) -> None:
    for value in nested_values(values):
        if isinstance(value, str) and "{" in value:
            for path in run.inputs.templates_used_by(value, place, folders):
                run.inputs.add(path, folders)


def place_of_task(run: Run, task: Any) -> str:
    """The task's file and line, as in "/srv/site.yml:12"."""
    return str(task.get_path() or place_of_play(run))


def folders_of(run: Run, task: Any) -> list[str]:
    return [*task.get_search_path(), run.usage.play.folder]


@following_files
def note_result_files(run: Run, task: Any, data: Json) -> None:
    """Notes the file that a task has read. In a result or a loop item, Ansible has rendered the task's arguments."""
    module = module_of(task)
    if module == "include_vars":
        paths = included_variable_paths(run, task, data)
    elif module in TEMPLATE_MODULES:
        paths = source_paths(run, task, "templates")
    elif module in COPYING_MODULES and not task.args.get("remote_src"):
        paths = source_paths(run, task, "files")
    else:
        return

    if task.no_log or "censored" in data or run.usage.play.is_no_log:
        run.inputs.hide(paths, place_of_task(run, task))
        return
    for path in paths:
        if module in COPYING_MODULES:
            run.inputs.leave_out(path, "copied")
        elif module == "include_vars":
            add_variable_file(run, path, folders_of(run, task))
        elif not run.inputs.has(path):
            run.inputs.add(path, folders_of(run, task))


def included_variable_paths(run: Run, task: Any, data: Json) -> list[str]:
    if task.no_log or "censored" in data:
        # The result does not say which files were read, so this takes all that may have been.
        return [str(path) for path in include_vars_paths(task) if os.path.exists(path)]

    paths = [os.path.abspath(path) for path in data.get("ansible_included_var_files") or ()]
    name = task.args.get("file") or task.args.get("_raw_params")
    if not paths and isinstance(name, str):
        # A file that does not parse is not in the result, and is the likely cause of the failure.
        path = find_file(name.strip(), folders_of(run, task), "vars")
        paths = [path] if path else []
    return paths


def source_paths(run: Run, task: Any, subfolder: str) -> list[str]:
    """The file that the task's `src` names, or that it runs as a script. Each task searches for a name only once."""
    name = task.args.get("src")
    if module_of(task) == "script":
        name = str(task.args.get("cmd") or task.args.get("_raw_params")).partition(" ")[0]
    if not isinstance(name, str) or not name:
        return []

    found = run.usage.play.path_by_task_and_name
    key = (uuid_of(task), name)
    if not found.get(key):
        found[key] = find_file(name, folders_of(run, task), subfolder)
    path = found[key]
    return [path] if path else []


def record_used_files(run: Run) -> None:
    """Writes the vars files and templates, and then a `run_update` that names the files which are not recorded."""
    note_last_files(run)
    if not run.command.options.record_files or run.usage.has_failed:
        return

    for path, text in run.inputs.recordable():
        if path in run.seen_source_paths:
            continue
        has_variables = path in run.command.secrets.seen_variable_files
        content = without_rewritten_secrets(text, run.command.masker) if has_variables else text
        run.write("file", {"path": path, "content": content})

    paths = run.inputs.left_out_paths()
    items = []
    for path in paths[:MAX_UNRECORDED_FILES]:
        items.append({"path": run.command.masker.shown_identifier(path), "reason": run.inputs.reason_by_path[path]})
    run.write("run_update", {"unrecorded_files": {"items": items, "omitted": len(paths) - len(items)}})


@following_files
def note_last_files(run: Run) -> None:
    note_late_files(run)
    if not run.inputs.mentions_hostvars:
        return
    # A worker reads another host's variables by itself, so there is no telling which of these it has read.
    for seen_path in run.command.secrets.seen_variable_files:
        path = inventory_variable_path(run, os.path.abspath(seen_path))
        if path and not run.inputs.has(path) and os.path.realpath(path) not in run.inputs.hidden_real_paths:
            run.inputs.leave_out(path, "other_host")

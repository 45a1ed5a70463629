"""playlog's `ara_label` action: adds labels to the run, or removes them.

It only describes that in its result, from which playlog's callback records it.
"""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):  # type: ignore[misc]
    _VALID_ARGS = frozenset(("labels", "state", "playbook_id"))
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        arguments = self._task.args
        given = arguments.get("labels")
        if not given:
            raise AnsibleActionFail("ara_label needs labels")
        state = arguments.get("state", "present")
        if state not in ("present", "absent"):
            raise AnsibleActionFail("ara_label's state must be present or absent")

        run = getattr(self._loader, "playlog_run", None)
        if run is None or arguments.get("playbook_id") not in (None, run.uuid):
            warning = "ara_label changed nothing: it labels only the run that playlog is recording"
            return {**result, "changed": False, "labels": [], "warnings": [warning]}

        listed = given if isinstance(given, (list, tuple)) else str(given).split(",")
        labels = list(dict.fromkeys(str(label).strip() for label in listed))
        added = [label for label in labels if state == "present" and label not in run.labels]
        removed = [label for label in labels if state == "absent" and label in run.labels]
        # The next item of a loop runs in this process, which the callback does not reach.
        run.change_labels(added, removed)
        result.update(playbook_id=run.uuid, labels=list(run.labels), added=added, removed=removed)
        result.update(changed=bool(added or removed), msg="Recorded in playlog")
        return result

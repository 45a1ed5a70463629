"""playlog's `ara_record` action: saves a value with the run.

It only describes that in its result, from which playlog's callback records it.
"""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

VALUE_TYPES = ("text", "url", "json", "list", "dict")


class ActionModule(ActionBase):  # type: ignore[misc]
    _VALID_ARGS = frozenset(("key", "value", "type", "playbook_id"))
    _requires_connection = False

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        arguments = self._task.args
        for name in ("key", "value"):
            if arguments.get(name) is None:
                raise AnsibleActionFail(f"ara_record needs a {name}")
        value_type = arguments.get("type", "text")
        if value_type not in VALUE_TYPES:
            raise AnsibleActionFail(f"ara_record's type must be one of {', '.join(VALUE_TYPES)}")

        key = str(arguments["key"])
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        result.update(key=key, value=arguments["value"], type=value_type, created=now, updated=now, changed=False)
        run = getattr(self._loader, "playlog_run", None)
        if run is None or arguments.get("playbook_id") not in (None, run.uuid):
            result["warnings"] = ["ara_record saved nothing: it adds only to the run that playlog is recording"]
            return result

        record = {"value": arguments["value"], "type": value_type}
        result.update(playbook_id=run.uuid, changed=run.records.get(key) != record, msg="Recorded in playlog")
        # The next item of a loop runs in this process, which the callback does not reach.
        run.records[key] = record
        return result

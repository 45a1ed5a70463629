"""Makes events as the callback would send them."""

import json
from collections import Counter


def lines(events, first=1):
    """Returns the events as JSON lines, with `seq` counting up from `first`."""
    return "".join(json.dumps({"seq": seq, **event}) + "\n" for seq, event in enumerate(events, first))


def playbook_events(tasks, at="2024-05-01T09:00:00Z", finish=True, **metadata):
    """Returns the events of a run with one play. `metadata` goes into its `run_start`.

    `tasks` maps each task's name to its hosts, and each host to a status or to the fields of a result, as in
    `{"Ping": {"web1": "ok", "web2": {"status": "failed", "message": "no route"}}}`.
    """
    events = [
        {"type": "run_start", "format": 1, "at": at, **metadata},
        {"type": "play_start", "name": "Deploy", "at": at},
    ]
    for number, (name, hosts) in enumerate(tasks.items(), 1):
        events.append(task_start_event(name, at))
        for host, outcome in hosts.items():
            fields = {"status": outcome} if isinstance(outcome, str) else outcome
            events.append({"type": "result", "task": number, "host": host, "started_at": at, "at": at, **fields})

    if finish:
        events.append(recap_event(events))
        events.append({"type": "run_end", "ending": "finished", "at": at})
    return events


def task_start_event(name, at):
    # Ansible names a role's task "ROLE : TASK".
    role = name.partition(" : ")[0] if " : " in name else None
    return {"type": "task_start", "play": 1, "name": name, "role": role, "action": "ansible.builtin.copy", "at": at}


def recap_event(events):
    """Counts the results among `events` as Ansible does, for which a changed or ignored result is also ok."""
    hosts = {}
    for event in events:
        if event["type"] != "result":
            continue
        counts = hosts.setdefault(event["host"], Counter(ok=0, changed=0, unreachable=0, failed=0))
        counts[event["status"]] += 1
        if event["status"] in ("changed", "ignored"):
            counts["ok"] += 1
    return {"type": "recap", "hosts": hosts}

"""Turns ansible-runner's events into the pages that AWX's API gives for a job."""

import json

# A list cuts the text of an event to this length, unless it is asked not to.
MAX_LISTED_STDOUT = 1024


def runner_events(output):
    """Returns the events in the output of `ansible-runner --json`, and one for each line that it printed as text."""
    events = []
    for line in output.splitlines():
        if line.startswith("{"):
            events.append(json.loads(line))
        else:
            events.append({"event": "verbose", "counter": len(events) + 1, "stdout": line})
    return events


def job_event(event, job):
    data = event.get("event_data", {})
    stdout = event["stdout"]
    if len(stdout) > MAX_LISTED_STDOUT and not event["event"].startswith("playbook_on"):
        stdout = stdout[: MAX_LISTED_STDOUT - 1] + "…"
    return {
        "id": job * 10_000 + event["counter"],
        "type": "job_event",
        "summary_fields": {"job": {"id": job, "job_template_id": 7, "job_template_name": "Nightly"}},
        "created": event.get("created"),
        "job": job,
        "event": event["event"],
        "counter": event["counter"],
        "event_data": data,
        "uuid": event.get("uuid", ""),
        "host_name": data.get("host", ""),
        "stdout": stdout,
    }


def pages(events, job=42, size=10):
    listed = [job_event(event, job) for event in events]
    made = []
    for start in range(0, len(listed), size):
        next_path = f"/api/v2/jobs/{job}/job_events/?page={len(made) + 2}"
        has_next = start + size < len(listed)
        made.append(
            {"count": len(listed), "next": next_path if has_next else None, "results": listed[start : start + size]}
        )
    return made


def downloaded(pages):
    """The text that `curl >>` leaves, with nothing between one page and the next."""
    return "".join(json.dumps(page, separators=(",", ":")) for page in pages)

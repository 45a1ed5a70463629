"""Gives `localhost` another name in an event's fields."""

from __future__ import annotations

from .events import Json

LOCALHOST_NAMES = ("localhost", "127.0.0.1")


def with_localhost_renamed(fields: Json, name: str) -> Json:
    """An event's fields with `localhost` under this name. If a host has the name already, their counters are added."""
    renamed = dict(fields)
    for field_name in ("host", "delegated_to"):
        if fields.get(field_name) in LOCALHOST_NAMES:
            renamed[field_name] = name
    if fields.get("items"):
        renamed["items"] = [with_localhost_renamed(item, name) for item in fields["items"]]
    for field_name in ("hosts", "carried"):
        if fields.get(field_name):
            renamed[field_name] = recap_with_localhost_renamed(fields[field_name], name)
    return renamed


def recap_with_localhost_renamed(recap: dict[str, dict[str, int]], name: str) -> dict[str, dict[str, int]]:
    renamed: dict[str, dict[str, int]] = {}
    for host, counters in recap.items():
        totals = renamed.setdefault(name if host in LOCALHOST_NAMES else host, {})
        for counter, count in counters.items():
            totals[counter] = totals.get(counter, 0) + count
    return renamed

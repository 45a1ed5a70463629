"""An event is one line of JSON within the size limit."""

import json
import time

from playlog_callback.events import (
    MAX_EVENT_BYTES,
    MIB,
    cut_to_fit,
    json_line,
    keep_failures_first,
    shortened,
    timestamp,
)


def test_a_timestamp_is_utc_to_the_millisecond(monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 1_714_554_001_007_999_999)
    assert timestamp() == "2024-05-01T09:00:01.007Z"


def test_an_event_is_compact_utf8_even_with_a_lone_surrogate():
    assert json_line({"name": "größe\n\udcff"}) == '{"name":"größe\\n?"}\n'.encode()


def test_a_large_event_is_cut_no_further_than_it_must_be():
    line = cut_to_fit({"host": "web1", "payload": {"stdout": "x" * MAX_EVENT_BYTES, "rc": 0}})
    event = json.loads(line)
    assert event["cut"] is True
    assert event["host"] == "web1"
    assert event["payload"] == {"stdout": "x" * MIB + "…", "rc": 0}


def test_the_payloads_of_loop_items_are_cut_too():
    items = [{"status": "ok", "payload": {"stdout": "x" * MIB}} for _ in range(10)]
    line = cut_to_fit({"items": items})
    assert len(line) <= MAX_EVENT_BYTES
    assert len(json.loads(line)["items"]) == 10


def test_failed_items_are_the_last_to_be_dropped():
    items = [{"status": "ok", "label": "a"}, {"status": "ok", "label": "b"}, {"status": "failed", "label": "c"}]
    assert [item["label"] for item in keep_failures_first(items, 2)] == ["a", "c"]


def test_shortening_reaches_keys_lists_and_nested_text():
    value = {"a long key name": ["some long text", 2, 3], "b": None, "c": None}
    assert shortened(value, 8) == {"a long k": ["some lon…", 2], "b": None}

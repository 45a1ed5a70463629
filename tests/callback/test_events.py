"""An event is one line of JSON."""

import time

from playlog_callback.events import json_line, timestamp


def test_a_timestamp_is_utc_to_the_millisecond(monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 1_714_554_001_007_999_999)
    assert timestamp() == "2024-05-01T09:00:01.007Z"


def test_an_event_is_compact_utf8_even_with_a_lone_surrogate():
    assert json_line({"name": "größe\n\udcff"}) == '{"name":"größe\\n?"}\n'.encode()

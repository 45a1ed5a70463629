"""An event that is too large keeps both ends of its texts, and no secret loses its name."""

import json

import pytest

from playlog_callback.cutting import GAP, SECRET_REACH, cut_to_fit, keep_failures_first, shortened
from playlog_callback.events import MAX_EVENT_BYTES, MIB


def test_a_large_event_is_cut_no_further_than_it_must_be():
    line = cut_to_fit({"host": "web1", "payload": {"stdout": "x" * MAX_EVENT_BYTES, "rc": 0}})
    event = json.loads(line)
    assert event["cut"] is True
    assert event["host"] == "web1"
    assert event["payload"] == {"stdout": "x" * (MIB // 2) + GAP + "x" * (MIB // 2 - SECRET_REACH), "rc": 0}


def test_the_payloads_of_loop_items_are_cut_too():
    items = [{"status": "ok", "payload": {"stdout": "x" * MIB}} for _ in range(10)]
    line = cut_to_fit({"items": items})
    assert len(line) <= MAX_EVENT_BYTES
    assert len(json.loads(line)["items"]) == 10


def test_failed_items_are_the_last_to_be_dropped():
    items = [{"status": "ok", "label": "a"}, {"status": "ok", "label": "b"}, {"status": "failed", "label": "c"}]
    assert [item["label"] for item in keep_failures_first(items, 2)] == ["a", "c"]


def test_repeated_lines_are_dropped_before_anything_else():
    lines = ["x" * 1023] * 5000
    output = {"stdout": "\n".join(lines), "stdout_lines": lines}
    event = json.loads(cut_to_fit({"payload": {"build": output, "stderr_lines": ["alone"]}}))
    assert event["cut"] is True
    assert event["payload"] == {"build": {"stdout": output["stdout"]}, "stderr_lines": ["alone"]}


def test_shortening_reaches_keys_lists_and_nested_text():
    value = {"a_long_key_to_a_password": "x", "a": ["one\ntwo\nthree\nfour\nfive", 2, 3, 4, 5], "b": list("abcdefghij")}
    assert shortened(value, 16) == {"a": ["one\ntwo\n…\nfive", 2, "…", 4, 5], "b": [*"abcd", "…", *"ghij"]}


@pytest.mark.parametrize(
    "unit",
    [
        "password = one hunter\n",
        "  token: |\n    hunter\n    hunter\n",
        "-----BEGIN PRIVATE KEY-----\nhunter\nhunter\n-----END PRIVATE KEY-----\n",
        "login --password hunter " + "and so on " * 150,
    ],
)
def test_the_end_never_starts_between_a_name_and_its_secret(unit):
    name = unit[: unit.index("hunter")]
    for length in range(8000, 8000 + 2 * len(unit), 2):
        tail = shortened(unit * 1000, length).partition(GAP)[2]
        before_first_secret = tail[: tail.index("hunter")]
        assert before_first_secret.endswith(name), length

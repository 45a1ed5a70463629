"""Events are numbered as they are written, and read back from wherever the daemon's acknowledgement points."""

import pytest

from playlog_callback.events import MAX_EVENT_BYTES
from playlog_callback.journal import BATCH_BYTES, Journal


def test_events_are_numbered_in_all_and_within_their_type(run):
    numbers = [run.writer.write(event_type, {}) for event_type in ("task_start", "result", "result")]
    assert numbers == [1, 1, 2]
    assert run.writer.journal.next_batch()[-1] == b'{"seq":3,"type":"result"}\n'


def test_only_the_fields_that_are_none_are_left_out(run):
    run.writer.write("result", {"diff": None, "changed": False})
    assert run.writer.journal.next_batch() == [b'{"seq":1,"type":"result","changed":false}\n']


def test_only_an_event_that_is_too_large_is_cut(run, recorded):
    run.writer.write("result", {"payload": "x" * (MAX_EVENT_BYTES // 2)})
    run.writer.write("result", {"payload": "x" * MAX_EVENT_BYTES})
    assert [result.get("cut") for result in recorded("result")] == [None, True]


def test_the_spools_limit_applies_only_while_sending_fails(run):
    run.writer.max_unsent_bytes = 1
    run.writer.write("result", {})

    run.command.sender.failure = "connection refused"
    with pytest.raises(OSError, match="spool_limit_mb"):
        run.writer.write("result", {})


def test_a_batch_follows_the_acknowledgement_both_ways_and_has_no_half_line(tmp_path):
    journal = Journal(tmp_path / "run.jsonl", is_open=True)
    journal.path.write_bytes(b"1\n2\n3\nhalf")
    journal.acknowledge(2)
    assert journal.next_batch() == [b"3\n"]
    journal.acknowledge(1)
    assert journal.next_batch() == [b"2\n", b"3\n"]


def test_a_batch_ends_with_the_line_that_fills_it(tmp_path):
    journal = Journal(tmp_path / "run.jsonl", is_open=True)
    long_line = b"x" * BATCH_BYTES + b"\n"
    journal.path.write_bytes(b"1\n" + long_line + b"3\n")
    assert journal.next_batch() == [b"1\n", long_line]

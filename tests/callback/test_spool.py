"""The spool is private, and tells journals and owners apart. tests/test_journal_delivery.py has the shared rules."""

import dataclasses
import io
import json
import os
import stat
import subprocess

import pytest

from playlog_callback.events import MIB
from playlog_callback.spool import (
    BACKWARD_READ_BYTES,
    OwnerState,
    create_journal,
    has_ended,
    identify_process,
    last_complete_line,
    leftover_journals,
    state_of_owner,
)

LONG_LINE = b"x" * (2 * BACKWARD_READ_BYTES) + b"\n"


def test_only_its_user_can_read_a_journal(run):
    path = run.writer.journal.path
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_what_waits_in_the_spool_counts_against_its_limit(options):
    options.spool_dir.mkdir()
    (options.spool_dir / "old.refused").write_bytes(b"x" * 100)
    writer = create_journal(options, lambda: False)
    writer.close()
    assert writer.max_unsent_bytes == options.spool_limit_mb * MIB - 100


@pytest.mark.parametrize(
    ("difference", "state"),
    [
        ({}, OwnerState.ALIVE),
        ({"started": "earlier"}, OwnerState.DEAD),
        ({"started": None}, OwnerState.UNKNOWN),
        ({"machine": "elsewhere"}, OwnerState.UNKNOWN),
        ({"namespace": "pid:[1]"}, OwnerState.UNKNOWN),
    ],
)
def test_an_owner_is_judged_only_from_its_own_machine_and_namespace(difference, state):
    this_process = dataclasses.asdict(identify_process(os.getpid()))
    assert state_of_owner(this_process | difference) is state


def test_an_owner_is_dead_both_before_and_after_it_is_reaped():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        owner = dataclasses.asdict(identify_process(child.pid))
        child.stdin.close()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert state_of_owner(owner) is OwnerState.DEAD
    assert state_of_owner(owner) is OwnerState.DEAD


def test_other_daemons_journals_and_other_files_are_passed_over(tmp_path):
    owner = {"machine": "elsewhere", "pid": 1}
    first_lines = {
        "empty": "",
        "list": "[]\n",
        "no-owner": json.dumps({"url": "ours"}),
        "other-daemon": json.dumps({"url": "theirs", "owner": owner}),
        "sound": json.dumps({"url": "ours", "owner": owner}),
    }
    for name, line in first_lines.items():
        (tmp_path / f"{name}.jsonl").write_text(line)
    assert [journal.run_uuid for journal in leftover_journals(tmp_path, "ours")] == ["sound"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        pytest.param(b"", b"", id="empty"),
        pytest.param(b"half", b"", id="half a line"),
        pytest.param(b"1\n", b"1\n", id="one line"),
        pytest.param(b"1\n2\nhalf", b"2\n", id="half a last line"),
        pytest.param(b"1\n" + LONG_LINE + LONG_LINE.strip(), LONG_LINE, id="long lines"),
    ],
)
def test_the_last_complete_line_is_found(content, line):
    assert last_complete_line(io.BytesIO(content)) == line


@pytest.mark.parametrize("line", [b'"run_end"\n', b'["run_end"]\n', b'{"type":"run_end"\n', b"\xff\n", b"\n"])
def test_a_last_line_that_is_no_json_object_is_no_end(line):
    assert not has_ended(io.BytesIO(b'{"type":"run_end"}\n' + line))

"""The spool is private, and tells journals and owners apart. tests/test_journal_delivery.py has the shared rules."""

import io
import json
import stat

import pytest

from playlog_callback.events import MIB
from playlog_callback.spool import (
    BACKWARD_READ_BYTES,
    create_journal,
    has_ended,
    last_complete_line,
    leftover_journals,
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

"""What Ansible printed is recorded once, unless a task under no_log may have caused it."""

from playlog_callback.masking import MASK
from playlog_callback.notices import record_notice, record_printed_notices
from playlog_callback.tasks import start_execution

from .fakes import fake_task


def texts(notices):
    return [notice["text"] for notice in notices]


def test_a_warning_is_unwrapped_masked_and_recorded_once(run, display, masker, recorded):
    masker.add_secret("planted secret")
    display._warns["[WARNING]: Found a planted\nsecret\n"] = 1
    record_printed_notices(run)
    record_printed_notices(run)
    record_notice(run, "warning", "Found a planted secret\nOrigin: site.yml:3")
    assert texts(recorded("notice")) == [f"Found a {MASK}"]


def test_an_error_keeps_its_lines_and_its_first_paragraph_is_remembered(run, display, recorded):
    display._errors["ERROR! No such\nhandler\n\nIt appears in site.yml"] = 1
    display._errors["[ERROR]: Task failed: the result says so too"] = 1
    record_printed_notices(run)
    assert texts(recorded("notice")) == ["No such\nhandler\n\nIt appears in site.yml"]
    assert run.command.notices.latest_error == "No such\nhandler"


def test_only_the_messages_that_directly_follow_no_log_are_dropped(run, display, recorded):
    run.command.notices.follows_no_log = True
    display._warns["[WARNING]: planted"] = 1
    record_printed_notices(run)
    display._warns["[WARNING]: later"] = 1
    record_printed_notices(run)
    assert texts(recorded("notice")) == ["later"]


def test_during_a_no_log_task_only_an_interruption_is_recorded(run, display, recorded):
    start_execution(run, "web1", fake_task(no_log=True))
    display._warns["[WARNING]: planted"] = 1
    display._errors["[ERROR]: User interrupted execution"] = 1
    record_printed_notices(run)
    assert texts(recorded("notice")) == ["User interrupted execution"]


def test_a_secret_that_wrapping_has_broken_is_masked(run, display, masker, recorded):
    masker.add_secret("planted-secret")
    display._warns["[WARNING]: Found planted-\nsecret here\n"] = 1
    record_printed_notices(run)
    assert [notice["text"] for notice in recorded("notice")] == [f"Found {MASK} here"]

"""A payload holds what the module returned, less what is secret, internal or turned off."""

import pytest

from playlog_callback.payloads import masked_item_label, process_module_output

from .fakes import fake_task


def test_internal_keys_the_environment_and_the_placeholder_are_left_out(run):
    data = {
        "_ansible_no_log": False,
        "ansible_facts": {"ansible_env": {"TOKEN": "planted"}, "ansible_system": "Linux"},
        "exception": "(traceback unavailable)",
    }
    assert process_module_output(run, fake_task(), data) == {"payload": {"ansible_facts": {"ansible_system": "Linux"}}}
    assert "ansible_env" in data["ansible_facts"]


@pytest.mark.parametrize(("no_log", "data"), [(True, {}), (None, {"censored": "by Ansible"})])
def test_under_no_log_not_even_a_warning_is_recorded(run, recorded, no_log, data):
    fields = process_module_output(run, fake_task(no_log=no_log), data | {"warnings": ["planted"]})
    assert fields == {"payload": {"censored": "hidden by no_log"}}
    assert recorded("notice") == []
    assert run.command.notices.follows_no_log


@pytest.mark.parametrize(("action", "is_kept"), [("setup", False), ("package_facts", False), ("set_fact", True)])
def test_turning_facts_off_drops_only_gathered_ones(run, options, action, is_kept):
    options.record_facts = False
    fields = process_module_output(run, fake_task(action=action), {"ansible_facts": {"a": 1}})
    assert ("ansible_facts" in fields["payload"]) == is_kept


def test_turning_payloads_off_leaves_only_the_warnings(run, options, recorded):
    options.record_payloads = False
    assert process_module_output(run, fake_task(), {"msg": "hello", "warnings": ["careful"]}) == {}
    assert masked_item_label(run.command, {"item": "a"}) is None
    assert [notice["text"] for notice in recorded("notice")] == ["careful"]


def test_a_diff_is_recorded_without_colour_when_ansible_would_print_it(run):
    data = {"changed": True, "diff": {"before": "a", "after": "b"}}
    assert process_module_output(run, fake_task(diff=True), data)["diff"] == "-a\n+b\n"
    assert "diff" not in process_module_output(run, fake_task(), data)
    assert "diff" not in process_module_output(run, fake_task(diff=True), data | {"changed": False})
    assert "diff" not in process_module_output(run, fake_task(diff=True), data | {"diff": "of an odd shape"})


def test_a_label_that_is_not_text_becomes_json(run):
    assert masked_item_label(run.command, {"item": {"größe": 1}}) == '{"größe": 1}'

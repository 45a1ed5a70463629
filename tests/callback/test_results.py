"""Results are recorded with the statuses that Ansible's recap counts."""

import pytest

from playlog_callback.ansible_api import HostResult, Inclusion
from playlog_callback.results import (
    add_loop_item,
    add_retry,
    record_failed,
    record_inclusion,
    record_ok,
    record_result,
    record_unreachable,
)

from .fakes import fake_block, fake_task


def result_of(task, **data):
    return HostResult("web1", task, data, is_changed=data.get("changed", False))


def test_each_outcome_gets_its_status(run, recorded):
    rescuable = fake_task()
    fake_block(rescuable, rescue=[fake_task()])

    record_ok(run, result_of(fake_task()))
    record_ok(run, result_of(fake_task(), changed=True))
    record_failed(run, result_of(fake_task()), is_ignored=False)
    record_failed(run, result_of(rescuable), is_ignored=False)
    record_failed(run, result_of(rescuable), is_ignored=True)
    record_unreachable(run, result_of(fake_task()))
    record_unreachable(run, result_of(fake_task(ignore_unreachable=True)))

    results = recorded("result")
    statuses = [result["status"] for result in results]
    assert statuses == ["ok", "changed", "failed", "rescued", "ignored", "unreachable", "ignored"]
    assert results[-1]["unreachable"] is True
    assert [failure.result_number for failure in run.failures_by_host["web1"]] == [3, 4]


def test_a_loop_is_one_result_with_its_items_and_their_delegates(run, recorded):
    task = fake_task(delegate_to="db1")
    add_loop_item(run, result_of(task, item="a", changed=True), "ok")
    add_loop_item(run, result_of(task, item="b", unreachable=True), "failed")
    task.delegate_to = "db2"
    add_loop_item(run, result_of(task, item="c"), "skipped")
    record_ok(run, result_of(task, results=["repeated"], msg="done"))

    [result] = recorded("result")
    items = [(item["label"], item["status"]) for item in result["items"]]
    assert items == [("a", "changed"), ("b", "unreachable"), ("c", "skipped")]
    assert result["delegated_to"] == "db1"
    assert result["payload"] == {"msg": "done"}


def test_an_item_under_no_log_has_no_label_or_delegate(run, recorded):
    task = fake_task(no_log=True, delegate_to="planted")
    add_loop_item(run, result_of(task, item="planted"), "ok")
    record_ok(run, result_of(task))
    assert "planted" not in str(recorded("result"))


@pytest.mark.parametrize(
    ("delegate_to", "status", "recorded_delegate"),
    [("db1", "ok", "db1"), ("db1", "skipped", None), ("{{ item }}", "ok", None)],
)
def test_a_delegate_is_recorded_only_if_it_is_known_and_was_used(run, recorded, delegate_to, status, recorded_delegate):
    record_result(run, result_of(fake_task(delegate_to=delegate_to)), status)
    assert recorded("result")[0].get("delegated_to") == recorded_delegate


def test_retries_are_numbered(run, recorded):
    task = fake_task()
    add_retry(run, result_of(task, rc=7))
    add_retry(run, result_of(task, rc=8))
    record_ok(run, result_of(task))
    retries = [(retry["attempt"], retry["payload"]) for retry in recorded("result")[0]["retries"]]
    assert retries == [(1, {"rc": 7}), (2, {"rc": 8})]


def test_an_include_has_a_result_for_each_host_of_each_file_and_none_of_its_own(run, recorded):
    task = fake_task(action="include_tasks")
    record_ok(run, result_of(task))
    record_inclusion(run, Inclusion(task, "extra.yml", ["web1", "web2"], {"ansible_loop_var": "item", "item": "a"}))

    results = recorded("result")
    assert [result["host"] for result in results] == ["web1", "web2"]
    assert results[0]["payload"] == {"include": "extra.yml"}
    assert results[0]["items"] == [{"label": "a", "status": "ok", "changed": False}]


def test_an_include_under_no_log_shows_neither_its_file_nor_its_item(run, recorded):
    task = fake_task(action="include_tasks", no_log=True)
    record_inclusion(run, Inclusion(task, "planted.yml", ["web1"], {"ansible_loop_var": "item", "item": "planted"}))
    [result] = recorded("result")
    assert "planted" not in str(result)


def test_set_stats_under_no_log_hides_its_keys_or_else_all(run):
    custom_stats = run.command.custom_stats
    record_ok(run, result_of(fake_task(action="set_stats", args={"data": {"shown": 1}})))
    record_ok(run, result_of(fake_task(action="set_stats", args={"data": {"hidden": 1}}, no_log=True)))
    assert custom_stats.no_log_keys == {"hidden"}
    assert not custom_stats.is_all_no_log

    record_ok(run, result_of(fake_task(action="set_stats", args={"data": "{{ stats }}"}, no_log=True)))
    assert custom_stats.is_all_no_log

"""Importing a log again puts right what release 0.1.0 made of it, and touches no other run."""

import pytest

from support import ROOT

MISREAD = ROOT / "tests/misread"
# Each of these logs has one failed run with two results.
NAMES = sorted({log.stem for log in MISREAD.glob("*.log")} - {"refused"})
FILE_TIME = "2024-05-01T20:00:00Z"
LATER = "2024-05-02T20:00:00Z"


def log_text(name):
    return (MISREAD / f"{name}.log").read_bytes().decode()


def store_old_runs(api, name):
    """Stores what the release had stored, and returns the ids."""
    reply = api.request("POST", "/imports", (MISREAD / f"{name}.jsonl").read_bytes())
    return [run["id"] for run in reply.json["items"]]


def import_again(api, name, text=None, /, **options):
    options = {"origin": f"ci:/logs/{name}.log", "modified_at": LATER} | options
    return api.request("POST", "/imports", text or log_text(name), **options).json


def outcomes(reply):
    return [run["outcome"] for run in reply["items"]]


def stored(api):
    return {run["id"]: (run["status"], run["recap_check"], sum(run["counts"].values())) for run in api.list("/runs")}


@pytest.mark.parametrize("name", NAMES)
def test_the_right_run_replaces_the_wrong_ones(api, name):
    old_ids = store_old_runs(api, name)
    assert outcomes(import_again(api, name, dry_run="true")) == ["updated"]
    assert sorted(stored(api)) == old_ids

    reply = import_again(api, name)
    [run] = reply["items"]
    assert run["outcome"] == "updated"
    assert sorted([run["id"], *reply["removed"]]) == old_ids
    assert stored(api) == {run["id"]: ("failed", "matches", 2)}
    assert outcomes(import_again(api, name)) == ["unchanged"]


@pytest.mark.parametrize("name", NAMES)
def test_a_wrong_run_that_was_deleted_stays_deleted(daemon, name):
    for run_id in store_old_runs(daemon, name):
        daemon.request("DELETE", f"/runs/{run_id}")
    for _ in range(2):
        assert import_again(daemon, name)["deleted"] == 1
    assert stored(daemon) == {}

    import_again(daemon, name, force="true")
    assert outcomes(import_again(daemon, name)) == ["unchanged"]
    assert list(stored(daemon).values()) == [("failed", "matches", 2)]


def test_a_part_that_was_kept_is_replaced_although_the_others_were_deleted(daemon):
    *deleted_ids, kept_id = store_old_runs(daemon, "clock")
    for run_id in deleted_ids:
        daemon.request("DELETE", f"/runs/{run_id}")
    assert outcomes(import_again(daemon, "clock")) == ["updated"]
    assert outcomes(import_again(daemon, "clock")) == ["unchanged"]
    assert stored(daemon) == {kept_id: ("failed", "matches", 2)}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("colour", "is jammed", "is gone"),
        ("colour", "\n\nTASK [Open", "\n^[[0;32mok: [mill-2]^[[0m\n\nTASK [Open"),
        ("colour-dated", "2024-05-01", "2024-05-02"),
        ("timestamp-dated", "T09:00", "T09:01"),
        ("timestamp", "07:41:09", "07:41:10"),
    ],
)
def test_another_run_in_the_same_place_is_not_replaced(daemon, name, old, new):
    store_old_runs(daemon, name)
    before = stored(daemon)
    assert outcomes(import_again(daemon, name, log_text(name).replace(old, new))) == ["created"]
    assert before.items() < stored(daemon).items()


def test_the_same_text_in_another_file_is_not_replaced(daemon):
    store_old_runs(daemon, "colour")
    assert outcomes(import_again(daemon, "colour", origin="ci:/logs/other.log")) == ["created"]


def test_a_wrong_run_is_found_in_a_log_that_has_grown_and_been_rotated(daemon):
    store_old_runs(daemon, "colour")
    reply = import_again(daemon, "colour", log_text("colour") * 2, origin="ci:/logs/colour.log.1")
    assert outcomes(reply) == ["updated", "created"]
    assert reply["items"][0]["started_at"] == FILE_TIME


def test_a_wrong_upload_is_replaced_only_by_the_same_upload(daemon):
    def upload(**options):
        return outcomes(import_again(daemon, "colour", origin="upload:/consoleText.txt", **options))

    store_old_runs(daemon, "colour-uploaded")
    assert upload(name="staging", modified_at=LATER) == ["created"]
    assert upload(name="production", modified_at=FILE_TIME) == ["created"]
    assert upload(name="staging", modified_at=FILE_TIME) == ["updated"]


def test_each_wrong_run_from_a_pipe_is_replaced_once(machine):
    machine.run("import", MISREAD / "colour-piped.jsonl")
    runs = machine.json("import", "-", stdin=log_text("colour").replace("mill-1", "mill-2").encode() * 3)
    assert [(run["id"], run["outcome"]) for run in runs] == [(1, "updated"), (2, "updated"), (3, "created")]


def test_a_wrong_run_whose_log_is_now_refused_is_named_and_kept(daemon):
    [run_id] = store_old_runs(daemon, "refused")
    assert f"An older playlog read run {run_id} from it" in import_again(daemon, "refused")["detail"]
    assert list(stored(daemon)) == [run_id]

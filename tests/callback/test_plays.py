"""Each play and each batch is recorded, and a play's variables can name the run."""

from playlog_callback.masking import MASK
from playlog_callback.plays import record_play_start

from .fakes import EncryptedString, fake_play


def test_only_a_serial_play_has_its_batches_numbered(run, recorded):
    rolling = fake_play(serial=[1], hosts=["web", "db"])
    for play in (rolling, rolling, fake_play(_uuid="next", strategy="ansible.builtin.free")):
        record_play_start(run, play)

    plays = [(play["host_pattern"], play.get("batch")) for play in recorded("play_start")]
    assert plays == [("web,db", 1), ("web,db", 2), ("all", None)]
    assert run.play.number == 3
    assert run.play.is_free
    assert recorded("run_update") == []


def test_playlogs_name_wins_over_aras_and_the_labels_of_both_are_joined(run, recorded):
    variables = {
        "ara_playbook_name": "old",
        "playlog_name": "new",
        "ara_playbook_labels": "b,c",
        "playlog_labels": ["a"],
    }
    record_play_start(run, fake_play(variables))
    [update] = recorded("run_update")
    assert update["name"] == "new"
    assert update["labels"] == ["a", "b", "c"]


def test_a_name_that_cannot_be_rendered_is_left_out_and_a_label_is_masked(run, recorded):
    variables = {"playlog_name": "{{ host_only }}", "playlog_labels": "p4ssword", "key": EncryptedString("p4ssword")}
    record_play_start(run, fake_play(variables))
    [update] = recorded("run_update")
    assert "name" not in update
    assert update["labels"] == [MASK]

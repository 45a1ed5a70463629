"""The sender follows the daemon's replies, and says what became of a run that it could not send."""

import pytest

from playlog_callback.client import Reply
from playlog_callback.journal import Journal
from playlog_callback.sender import HEARTBEAT_INTERVAL_SECONDS, Sender


class ScriptedClient:
    """Answers each request with the next outcome, which is a reply or an exception."""

    def __init__(self, outcomes):
        self.outcomes = list(outcomes)
        self.bodies = []

    def post_events(self, run_uuid, body):
        self.bodies.append(body)
        outcome = self.outcomes.pop(0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def forget_connection(self):
        pass


def acked(seq, status=200):
    return Reply(status, {"acked": seq})


@pytest.fixture
def journal(tmp_path):
    path = tmp_path / "run.jsonl"
    path.write_bytes(b"1\n2\n3\n")
    return Journal(path, is_open=False)


@pytest.fixture
def sender_meeting(options, journal):
    """A function that makes a sender which owns the journal, and whose requests have the given outcomes."""

    def make_sender(*outcomes):
        sender = Sender(options)
        sender.client = ScriptedClient(outcomes)
        sender.own_journals.append(journal)
        return sender

    return make_sender


def run_last_round(sender):
    sender.is_ending.set()
    sender.run()


def test_a_closed_journal_is_deleted_once_it_is_acknowledged(sender_meeting, journal):
    sender = sender_meeting(acked(3))
    run_last_round(sender)
    assert not journal.path.exists()
    assert sender.final_warning() is None


def test_the_sender_goes_back_when_the_daemon_has_lost_events(sender_meeting, journal):
    sender = sender_meeting(acked(2), acked(0, status=409), acked(3))
    assert sender.send(journal)
    assert sender.client.bodies == [b"1\n2\n3\n", b"3\n", b"1\n2\n3\n"]


@pytest.mark.parametrize("reply", [acked(0), Reply(200, {}), Reply(503, {"acked": 3})])
def test_a_reply_that_acknowledges_nothing_is_a_failure(sender_meeting, journal, reply):
    with pytest.raises(OSError, match=f"it answered {reply.status}: not as playlog does"):
        sender_meeting(reply).send(journal)
    assert journal.path.exists()


def test_an_open_journal_stays_and_gets_a_heartbeat_when_it_is_quiet(sender_meeting, journal):
    journal.is_open = True
    sender = sender_meeting(acked(3), acked(3))
    assert not sender.send(journal)

    journal.last_ack_time -= HEARTBEAT_INTERVAL_SECONDS
    assert not sender.send(journal)
    assert sender.client.bodies == [b"1\n2\n3\n", b""]


def test_a_journal_that_another_process_has_sent_is_done_with(sender_meeting, journal):
    journal.path.unlink()
    assert sender_meeting().send(journal)


def test_the_user_is_told_where_a_refused_run_is_kept(sender_meeting, tmp_path):
    sender = sender_meeting(Reply(410, {"status": 410, "detail": "it was deleted"}))
    run_last_round(sender)
    assert sender.final_warning().endswith(f"refused the run (it was deleted); it is kept in {tmp_path}/run.refused")
    assert (tmp_path / "run.refused").exists()


def test_a_daemon_that_was_never_there_does_not_delay_the_exit(sender_meeting, journal):
    sender = sender_meeting(ConnectionRefusedError("refused"), acked(3))
    run_last_round(sender)
    assert f"(refused). It is waiting in {journal.path} and" in sender.final_warning()


def test_a_longer_final_wait_waits_even_for_such_a_daemon(sender_meeting, options):
    options.final_wait = 60
    sender = sender_meeting(ConnectionRefusedError("refused"), acked(3))
    run_last_round(sender)
    assert sender.final_warning() is None
    assert not sender.is_failing()

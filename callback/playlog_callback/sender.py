"""The thread that sends journals to the daemon, so that no hook ever waits for the network.

Ansible forks workers while this thread runs, and a worker inherits each lock in the state that it was in. So the thread
must take no lock that a worker needs: it never prints, logs or imports.
"""

from __future__ import annotations

import threading
import time

from .client import DaemonClient, Reply
from .journal import Journal
from .options import DEFAULT_FINAL_WAIT, Options
from .spool import leftover_journals

SEND_INTERVAL_SECONDS = 1
MAX_RETRY_INTERVAL_SECONDS = 5
FINAL_RETRY_INTERVAL_SECONDS = 0.25
HEARTBEAT_INTERVAL_SECONDS = 15
# This much of `final_wait` is kept back, so that Ansible has ended within it.
EXIT_MARGIN_SECONDS = 0.25


class Sender(threading.Thread):
    """Sends this process's journals as they grow, and then those that other processes left in the spool."""

    def __init__(self, options: Options) -> None:
        super().__init__(name="playlog", daemon=True)
        self.options = options
        self.client = DaemonClient(options)
        # A journal leaves this list when it has been sent in full or refused for good.
        self.own_journals: list[Journal] = []
        self.leftover_journals = leftover_journals(options.spool_dir, options.url, options.team_mark)
        self.is_ending = threading.Event()
        self.has_reached_daemon = False
        # This says why the latest attempt failed, until one succeeds.
        self.failure: str | None = None
        self.refusal_warning: str | None = None

    def is_failing(self) -> bool:
        return self.failure is not None

    def finish(self, seconds: float) -> None:
        """Tells the thread that no more will be written, and waits up to `seconds` for it to send the rest."""
        self.is_ending.set()
        self.join(max(0, seconds - EXIT_MARGIN_SECONDS))

    def final_warning(self) -> str | None:
        """What to tell the user if one of this process's runs has not reached the daemon."""
        waiting_paths = [str(journal.path) for journal in self.own_journals]
        if not waiting_paths:
            return self.refusal_warning

        reason = self.failure or "no answer in time"
        return (
            f"could not send the run to {self.options.url} ({reason}). It is waiting in {' and '.join(waiting_paths)} "
            "and goes with the next run, or with `playlog flush`."
        )

    def run(self) -> None:
        """Sends in rounds, with a longer pause after each failure, until Ansible is ending and nothing is left."""
        pause = SEND_INTERVAL_SECONDS
        while True:
            # This is read before sending, so that the last round includes everything that was written.
            is_last_round = self.is_ending.is_set()
            try:
                self.send_own_journals()
                if self.send_one_leftover_journal():
                    continue
                if is_last_round:
                    return
                pause = SEND_INTERVAL_SECONDS
            except Exception as error:
                self.failure = str(error) or type(error).__name__
                self.client.forget_connection()
                if is_last_round and not self.is_worth_delaying_exit(error):
                    return
                pause = min(pause * 2, MAX_RETRY_INTERVAL_SECONDS)

            if is_last_round:
                time.sleep(FINAL_RETRY_INTERVAL_SECONDS)
            else:
                self.is_ending.wait(pause)

    def is_worth_delaying_exit(self, error: Exception) -> bool:
        """A daemon that was never there is not waited for, unless the user has raised `final_wait`."""
        was_never_there = isinstance(error, ConnectionRefusedError) and not self.has_reached_daemon
        return not was_never_there or self.options.final_wait > DEFAULT_FINAL_WAIT

    def send_own_journals(self) -> None:
        for journal in list(self.own_journals):
            is_done = self.send(journal)
            if is_done:
                self.own_journals.remove(journal)

    def send_one_leftover_journal(self) -> bool:
        """Returns whether there was one to send. Each gets one attempt, so none is tried until the daemon answers."""
        if not self.has_reached_daemon:
            return False
        journal = next(self.leftover_journals, None)
        if journal is None:
            return False
        self.send(journal)
        return True

    def send(self, journal: Journal) -> bool:
        """Sends the journal's new lines, or a heartbeat if one is due. Returns whether the journal is done with.

        Raises an exception if the journal must be tried again later.
        """
        # This is read before the lines are, so that none can be written between the last read and the deletion.
        is_open = journal.is_open
        if not is_open and not journal.path.exists():
            # Another process has sent and deleted it.
            return True

        while True:
            lines = journal.next_batch()
            needs_heartbeat = is_open and time.monotonic() - journal.last_ack_time >= HEARTBEAT_INTERVAL_SECONDS
            if not lines and not needs_heartbeat:
                break

            # A request with no lines is the heartbeat.
            reply = self.client.post_events(journal.run_uuid, b"".join(lines))
            if reply.is_final_refusal():
                refusal = self.send_lines_before_damage(journal, lines, reply)
                self.set_aside(journal, refusal)
                return True
            self.accept_acknowledgement(journal, lines, reply)

        if is_open:
            return False
        if journal.delete_when_sent:
            journal.path.unlink(missing_ok=True)
        return True

    def send_lines_before_damage(self, journal: Journal, lines: list[bytes], refusal: Reply) -> Reply:
        """The daemon stores nothing of a batch that has a damaged line, so the lines before that one are sent again.

        Returns the refusal of the first damaged line.
        """
        while True:
            line_number = refusal.refused_line()
            if line_number is None or not 2 <= line_number <= len(lines):
                return refusal

            lines = lines[: line_number - 1]
            reply = self.client.post_events(journal.run_uuid, b"".join(lines))
            if not reply.is_final_refusal():
                self.accept_acknowledgement(journal, lines, reply)
                return refusal
            refusal = reply

    def accept_acknowledgement(self, journal: Journal, sent_lines: list[bytes], reply: Reply) -> None:
        """Raises OSError if the reply is no acknowledgement, or one that would have the same lines sent for ever."""
        is_stuck = bool(sent_lines) and reply.body.get("acked") == journal.acked_seq
        if not reply.is_acknowledgement() or is_stuck:
            detail = reply.body.get("detail", "not as playlog does")
            raise OSError(f"it answered {reply.status}: {detail}")

        journal.acknowledge(int(reply.body["acked"]))
        self.failure = None
        self.has_reached_daemon = True

    def set_aside(self, journal: Journal, refusal: Reply) -> None:
        """Keeps a journal that was refused for good. The user is warned only about this process's own."""
        journal.set_aside()
        if journal in self.own_journals:
            detail = refusal.body.get("detail", refusal.status)
            self.refusal_warning = f"{self.options.url} refused the run ({detail}); it is kept in {journal.path}"

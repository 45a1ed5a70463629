"""A journal is the file that holds one run's events. The hooks append to it, and the sender reads it in batches."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from .cutting import cut_to_fit
from .events import MAX_EVENT_BYTES, MIB, Json, json_line

# A batch ends with the line that takes it past this size, which is under what proxies accept by default.
BATCH_BYTES = MIB // 2
# One line can have megabytes, which the default buffer reads in very many pieces.
READ_BUFFER_BYTES = MIB // 16


@dataclass(eq=False)
class Journal:
    """A journal on disk, and how far its delivery has got. An event's `seq` is its line number."""

    path: Path
    # An open journal is one that this process is still writing.
    is_open: bool
    # This is False if another process may still append to the journal.
    delete_when_sent: bool = True
    # The daemon has stored every event up to this one.
    acked_seq: int = 0
    last_ack_time: float = field(default_factory=time.monotonic)
    # The next batch is read from this place in the file, which is given both in lines and in bytes.
    skipped_lines: int = 0
    skipped_bytes: int = 0
    # These are the lengths of the lines in the batch that was last read from that place.
    batch_line_lengths: list[int] = field(default_factory=list)

    @property
    def run_uuid(self) -> str:
        return self.path.stem

    def next_batch(self) -> list[bytes]:
        """The next complete lines that the daemon has not acknowledged."""
        if self.acked_seq < self.skipped_lines:
            # The daemon has lost events that it once acknowledged, so their place must be found again.
            self.skipped_lines = 0
            self.skipped_bytes = 0

        with self.path.open("rb", buffering=READ_BUFFER_BYTES) as file:
            file.seek(self.skipped_bytes)
            while self.skipped_lines < self.acked_seq:
                self.skipped_bytes += len(file.readline())
                self.skipped_lines += 1
            lines = [line for line in file.readlines(BATCH_BYTES) if line.endswith(b"\n")]
        self.batch_line_lengths = [len(line) for line in lines]
        return lines

    def acknowledge(self, seq: int) -> None:
        # Usually the whole batch is acknowledged, and it need not be read again to find its end.
        if seq == self.skipped_lines + len(self.batch_line_lengths):
            self.skipped_lines = seq
            self.skipped_bytes += sum(self.batch_line_lengths)
        self.batch_line_lengths = []
        self.acked_seq = seq
        self.last_ack_time = time.monotonic()

    def set_aside(self) -> None:
        """Renames the journal so that it is kept but never sent again."""
        self.path = self.path.rename(self.path.with_suffix(".refused"))


@dataclass
class JournalWriter:
    """Numbers events and appends them to a journal. It has no buffer, so a killed process loses no event."""

    journal: Journal
    descriptor: int
    # While sending fails, no more than this may wait in the journal.
    max_unsent_bytes: float
    is_sending_failing: Callable[[], bool]
    written_bytes: int = 0
    last_seq: int = 0
    count_by_type: dict[str, int] = field(default_factory=dict)

    def write(self, event_type: str, fields: Json) -> int:
        """Appends an event, without the fields that are None.

        Returns its number among the events of its type, which is how later events refer to it. Raises OSError if the
        disk or the spool is full.
        """
        event = {"seq": self.last_seq + 1, "type": event_type}
        for name, value in fields.items():
            if value is not None:
                event[name] = value
        line = json_line(event)
        if len(line) > MAX_EVENT_BYTES:
            line = cut_to_fit(event)

        self.written_bytes += len(line)
        unsent_bytes = self.written_bytes - self.journal.skipped_bytes
        if unsent_bytes > self.max_unsent_bytes and self.is_sending_failing():
            raise OSError(f"the spool {self.journal.path.parent} has reached spool_limit_mb; run `playlog flush`")

        while line:
            written = os.write(self.descriptor, line)
            line = line[written:]

        self.last_seq += 1
        number = self.count_by_type.get(event_type, 0) + 1
        self.count_by_type[event_type] = number
        return number

    def close(self) -> None:
        self.journal.is_open = False
        os.close(self.descriptor)

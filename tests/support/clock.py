"""Lets a test reach a program's real timeout without waiting for it, by moving that program's clock."""

import subprocess

from . import ROOT


class ClockJump:
    """One jump forward of the monotonic clock, in the programs that were started with `env`.

    A program that is asleep notices the jump when it next wakes. The kernel's clock does not move, so a later sleep
    until a fixed time is longer by the jump. A test should therefore jump near its end.
    """

    def __init__(self, folder, seconds):
        library = folder / "clock.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/support/clock.c"], check=True)

        self.trigger = folder / "clock-jumped"
        self.env = {
            "LD_PRELOAD": str(library),
            "CLOCK_JUMP_FILE": str(self.trigger),
            "CLOCK_JUMP_SECONDS": str(seconds),
        }

    def jump(self):
        self.trigger.touch()

"""A small disk that a test can fill.

It is a real tmpfs where the system lets a user mount one in a namespace. Elsewhere, or with PLAYLOG_TEST_NO_MOUNT set,
it is a folder whose size a preloaded library limits.
"""

import contextlib
import os
import subprocess
from pathlib import Path

from . import ROOT


class SmallDisk:
    """Every program that `machine` starts from now on finds the disk at `folder`."""

    def __init__(self, machine, size):
        self.size = size
        self.folder = machine.home.resolve() / "disk"
        self.folder.mkdir()
        holder = None if os.environ.get("PLAYLOG_TEST_NO_MOUNT") else self.mount(machine)
        if holder:
            # The test stays outside the namespace, and reaches the disk through the process that holds it.
            self.outside = Path(f"/proc/{holder.pid}/root{self.folder}")
            enter = f"nsenter --target {holder.pid} --user --mount --preserve-credentials --wd=."
            machine.binary = machine.write("playlog-on-disk", f'#!/bin/sh\nexec {enter} "{machine.binary}" "$@"\n')
            machine.binary.chmod(0o755)
        else:
            self.outside = self.folder
            library = machine.home / "disk.so"
            subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/support/disk.c"], check=True)
            machine.env |= {
                "LD_PRELOAD": str(library),
                "SMALL_DISK_FOLDER": f"{self.folder}/",
                "SMALL_DISK_BYTES": str(size),
            }

    def mount(self, machine):
        """Returns the process in whose namespace the disk is mounted, or None if that is not allowed."""
        script = f'mount -t tmpfs -o size={self.size} none "{self.folder}" && echo mounted && exec sleep infinity'
        holder = machine.start(["unshare", "--map-root-user", "--mount", "sh", "-c", script], stdout=subprocess.PIPE)
        return holder if holder.stdout.readline() else None

    def used_bytes(self):
        return sum(path.stat().st_size for path in self.outside.iterdir())

    def fill(self):
        """Takes all the free space, as another program's log might."""
        with contextlib.suppress(OSError), (self.outside / "filler").open("ab", buffering=0) as file:
            file.write(bytes(max(0, self.size - self.used_bytes())))

"""Work that is done once in a session, however many pytest processes need its result."""

import fcntl
import shutil


class SharedFolders:
    def __init__(self, root):
        self.root = root

    def get(self, name, fill):
        """Returns the folder of this name. The first caller runs `fill(folder)`, and the others wait for it."""
        folder = self.root / name
        complete = self.root / f"{name}.complete"

        with (self.root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                # An earlier caller may have failed halfway.
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
        return folder

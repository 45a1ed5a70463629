"""The virtual environments that tests/environments describes, each made on first use."""

import functools
import subprocess
from pathlib import Path

from . import ROOT, missing

# The exit status of tests/make-env when this machine has no suitable Python.
NO_PYTHON_STATUS = 3


@functools.cache
def environment(name):
    """Returns the environment's folder, after installing it if it is absent or out of date."""
    done = subprocess.run([ROOT / "tests/make-env", name], capture_output=True, text=True)
    if done.returncode == NO_PYTHON_STATUS:
        missing(f"there is no Python for the environment {name}; see tests/environments/{name}.in")
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())

"""Runs each line of standard input as the arguments of ARA's command, in one process, since each start takes a second.

It prints a line of JSON for each: the exit status, and what was printed. Run it with the Python that has ARA.
"""

import contextlib
import io
import json
import logging
import shlex
import sys

from ara.cli.base import main

for line in sys.stdin:
    output = io.StringIO()
    messages = io.StringIO()
    logging.getLogger().handlers.clear()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(messages):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
    print(json.dumps({"status": status, "output": output.getvalue(), "messages": messages.getvalue()}), flush=True)

"""Posts an empty batch with the callback's own client, for `playlog doctor`, and prints why if that fails.

It runs under Ansible's Python, beside a copy of the callback. The options come on standard input, as JSON.
"""

import json
import sys
import uuid

from playlog import DaemonClient, read_options


def main() -> None:
    options = read_options(json.load(sys.stdin).get)
    try:
        reply = DaemonClient(options).post_events(str(uuid.uuid4()), b"")
    except Exception as error:
        print(str(error) or type(error).__name__)
        return
    if not reply.is_acknowledgement():
        print(f"it answered {reply.status}: {reply.body.get('detail', 'not as playlog does')}")


main()

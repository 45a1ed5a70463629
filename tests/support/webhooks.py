"""A server on loopback that takes webhooks."""

import json
import queue

from .api import Reply
from .balancer import Server


class WebhookReceiver(Server):
    """Answers each delivery with `status`, and keeps its body in `accepted` or in `refused`."""

    def __init__(self):
        self.status = 200
        self.headers = {}
        self.accepted = queue.Queue()
        self.refused = queue.Queue()
        super().__init__(self.receive)

    def receive(self, method, path, body, headers):
        # The test's thread may change the status at any moment.
        status = self.status
        deliveries = self.accepted if status == 200 else self.refused
        deliveries.put(json.loads(body))
        return Reply(status, self.headers, b"")

    def next_accepted(self):
        return self.accepted.get(timeout=60)

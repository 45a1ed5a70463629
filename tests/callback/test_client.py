"""Batches are posted as the daemon expects, and its replies are told from a proxy's."""

import pytest

from playlog_callback.client import DaemonClient, Reply, parse_json_object
from support.api import Reply as ServerReply
from support.balancer import Server


class ClosedConnection:
    def request(self, *arguments):
        raise BrokenPipeError


def test_a_batch_is_posted_under_the_urls_path_even_after_the_connection_was_closed(options):
    requests = []

    def answer(method, path, body, headers):
        requests.append((method, path, body, headers["Authorization"]))
        return ServerReply(200, {}, b'{"acked": 1}')

    with Server(answer) as server:
        options.url = f"{server.url}/playlog"
        options.token = " to\nken\n"
        reply = DaemonClient(options, ClosedConnection()).post_events("abc", b"{}\n")

    assert reply == Reply(200, {"acked": 1})
    assert requests == [("POST", "/playlog/api/v1/runs/abc/events", b"{}\n", "Bearer token")]


def test_a_new_connection_that_is_closed_is_not_tried_again(options):
    requests = []
    with Server(lambda *request: requests.append(request)) as server:
        options.url = server.url
        with pytest.raises(ConnectionError):
            DaemonClient(options).post_events("abc", b"")
    assert len(requests) == 1


@pytest.mark.parametrize(
    ("reply", "is_final"),
    [
        (Reply(410, {"status": 410}), True),
        (Reply(400, {}), False),
        (Reply(400, {"status": 400, "code": "foreign_host"}), False),
        (Reply(422, {"status": 422}), False),
    ],
)
def test_only_some_of_the_daemons_own_refusals_are_final(reply, is_final):
    assert reply.is_final_refusal() == is_final


@pytest.mark.parametrize("body", [b"", b"<html>", b"[1]", b"\xff"])
def test_any_other_body_than_a_json_object_is_empty(body):
    assert parse_json_object(body) == {}

"""A page that updates never loses the reader's place, and says when it is not up to date."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from support import eventually
from support.events import playbook_events, recap_event, task_start_event
from support.teams import client

AT = "2024-05-01T09:00:00Z"
IS_AT_END = "innerHeight + scrollY >= document.documentElement.scrollHeight - 2"


class LiveRun:
    """A run whose events the test sends step by step."""

    def __init__(self, api):
        self.api = api
        self.uuid = uuid.uuid4()
        self.url = f"{api.url}/runs/{self.uuid}"
        self.events = []
        self.task_count = 0
        self.send(playbook_events({}, finish=False, name="live"))

    def send(self, events):
        assert self.api.send(self.uuid, events, first=len(self.events) + 1).status == 200
        self.events += events

    def add_tasks(self, tasks):
        events = []
        for name, hosts in tasks.items():
            self.task_count += 1
            events.append(task_start_event(name, AT))
            for host, outcome in hosts.items():
                fields = {"status": outcome} if isinstance(outcome, str) else outcome
                events.append({"type": "result", "task": self.task_count, "host": host, **fields})
        self.send(events)

    def finish(self):
        self.send([recap_event(self.events), {"type": "run_end", "ending": "finished"}])


def steps(numbers, host_count=1, status="ok"):
    return {f"Step {number}": {f"web{host}": status for host in range(host_count)} for number in numbers}


def follow_a_long_console_to_its_failure(page, api):
    run = LiveRun(api)
    run.add_tasks(steps(range(60), host_count=10))
    page.goto(f"{run.url}/console")
    expect(page.locator("#r600")).to_be_in_viewport()

    # A reader who has scrolled up stays at the same line, however many more arrive.
    page.locator("#r200").scroll_into_view_if_needed()
    place = page.locator("#r200").bounding_box()
    run.add_tasks(steps(range(60, 180), host_count=10) | {"Restart": {}})
    expect(page.locator(".console")).to_contain_text(re.compile(r"TASK \[Restart\]\s+in progress"))
    assert page.locator("#r200").bounding_box() == place

    page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
    run.send([{"type": "result", "task": run.task_count, "host": "web0", "status": "failed", "message": "no port"}])
    run.finish()
    expect(page.get_by_text("PLAY RECAP")).to_be_in_viewport()
    expect(page.get_by_text("failed: [web0] => no port")).to_be_in_viewport()
    ids = page.locator("#lines a[id]").evaluate_all("lines => lines.map(line => line.id)")
    assert ids == [f"r{number}" for number in range(101, 1802)]
    banners = [f"TASK [Step {number}]" for number in range(10, 180)]
    assert page.locator(".console h3").all_text_contents() == [*banners, "TASK [Restart]"]


def test_a_long_console_grows_below_the_reader_to_its_failure_and_recap(api, page):
    follow_a_long_console_to_its_failure(page, api)


def test_the_console_does_the_same_in_firefox(daemon, firefox_page):
    follow_a_long_console_to_its_failure(firefox_page, daemon)


def test_back_and_reload_return_to_the_same_line_of_the_same_run(daemon, page):
    run = LiveRun(daemon)
    run.add_tasks(steps(range(10), host_count=10))
    page.goto(f"{daemon.url}/runs/last/console")
    LiveRun(daemon).add_tasks(steps(range(200)))
    run.add_tasks(steps(range(10, 150), host_count=10))
    run.finish()
    expect(page.get_by_text("PLAY RECAP")).to_be_in_viewport()
    expect(page.get_by_role("heading", level=1)).to_have_text("live #1")

    page.locator("#r900").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Step 89")
    page.go_back()
    expect(page.locator("#r900")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#r900")).to_be_in_viewport()


def test_a_short_console_follows_without_being_scrolled(daemon, page):
    run = LiveRun(daemon)
    page.goto(f"{run.url}/console")
    run.add_tasks(steps(range(50)))
    expect(page.locator("#r50")).to_be_in_viewport()
    assert page.evaluate(IS_AT_END)


def test_an_update_keeps_scroll_selection_folds_and_a_click_in_progress(daemon, page):
    run = LiveRun(daemon)
    failure = {"status": "failed", "message": "\n".join(f"error {number}: " + "word " * 40 for number in range(12))}
    run.add_tasks(steps([1], status="skipped") | {"Build": {"web0": failure, "web1": "changed"}})
    page.set_viewport_size({"width": 360, "height": 900})
    page.goto(run.url)
    page.get_by_text("1 skipped task").click()
    page.locator(".message").evaluate("box => box.scrollTop = 60")
    page.locator("#recap .scroll").evaluate("box => box.scrollLeft = 50")
    page.locator(".message").evaluate("box => getSelection().setBaseAndExtent(box.firstChild, 0, box.firstChild, 5)")

    run.add_tasks({"Next": {"web1": "ok", "a-new-host": "ok"}})
    expect(page.locator("#failures")).to_contain_text("Now at Next")
    assert page.locator(".message").evaluate("box => box.scrollTop") == 60
    assert page.locator("#recap .scroll").evaluate("box => box.scrollLeft") == 50
    assert page.evaluate("getSelection().toString()") == "error"
    expect(page.locator("#tasks").get_by_role("link", name="Step 1")).to_be_visible()

    page.locator("#failures").get_by_role("link", name="Build").hover()
    with page.expect_response(re.compile("continue_from")):
        page.mouse.down()
        run.finish()
    page.mouse.up()
    expect(page.get_by_role("heading", level=1)).to_have_text("Build")


def test_the_ok_column_means_the_same_before_and_after_the_recap(daemon, page):
    run = LiveRun(daemon)
    run.add_tasks({"Copy": {"web": "changed"}, "Try": {"web": "ignored"}})
    page.goto(run.url)
    while_running = page.locator(".recap td").all_inner_texts()[:3]
    run.finish()
    expect(page.locator("#run .badge")).to_have_text("succeeded")
    assert page.locator(".recap td").all_inner_texts()[:3] == while_running == ["changed", "2", "1"]


@pytest.mark.parametrize("view", ["", "/tasks"])
def test_the_task_list_goes_on_past_its_page(daemon, page, view):
    run = LiveRun(daemon)
    run.add_tasks(steps(range(1, 91)))
    page.goto(run.url + view)
    run.add_tasks(steps(range(91, 300), status="skipped") | steps(range(300, 521)))
    run.finish()
    expect(page.locator("#task-520")).to_be_attached()
    expect(page.locator("#run .badge")).to_have_text("succeeded")
    assert page.locator("#task-rows a").all_text_contents() == [f"Step {number}" for number in range(1, 521)]
    expect(page.locator("#task-rows .play")).to_have_count(1)


def test_a_page_says_when_the_daemon_is_away_and_catches_up(machine, daemon, page):
    run = LiveRun(daemon)
    page.goto(run.url)
    daemon.kill()
    expect(page.locator("#freshness")).to_contain_text(re.compile("Not up to date since .* does not answer"))

    run.api = machine.serve(listen=daemon.url.removeprefix("http://"))
    run.finish()
    expect(page.locator("#run .badge")).to_have_text("succeeded")
    expect(page.locator("#freshness")).to_be_empty()
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


def test_a_page_says_when_its_token_is_revoked(machine, daemon, page):
    run = LiveRun(daemon)
    reader = client(machine, daemon, machine.home / ".local/share/playlog/playlog.db", "reader", scope="read")
    page.goto(run.url)
    page.get_by_label("Token").fill(reader.token)
    page.keyboard.press("Enter")
    expect(page.locator("#run .badge")).to_have_text("running")
    machine.run("token", "revoke", "reader")
    page.get_by_role("button", name="Sign in again").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.errors[:] = [error for error in page.errors if "401" not in error]


def test_an_incomplete_run_is_seen_to_end(machine, page):
    daemon = machine.serve("--incomplete-after", 1)
    run = LiveRun(daemon)
    eventually(lambda: daemon.get("/runs/1")["status"] == "incomplete")
    page.goto(run.url)
    expect(page.locator("#run .badge")).to_have_text("incomplete")
    run.finish()
    expect(page.locator("#run .badge")).to_have_text("succeeded")

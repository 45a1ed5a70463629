"""All that a run printed can be read, on its pages and in its export."""

import re

import pytest
from playwright.sync_api import expect

from support.events import playbook_events
from support.fleet import add_fleet

LOOPS = """
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Greet
      debug: {msg: "hello {{ item }}"}
      loop: [east, west]
    - name: Wait for each
      shell: "echo {{ item }} is down >&2; test {{ item }} = quick"
      loop: [slow, quick, slower]
      register: answer
      until: answer.rc == 0
      retries: 2
      delay: 0
"""


def test_a_loop_shows_what_each_item_printed_and_whose_attempts_failed(machine, ansible, daemon, page):
    log = ansible.record(daemon, machine.write("loops.yml", LOOPS), status=2)["output"]
    without_link = "".join(line for line in log.splitlines(keepends=True) if "playlog: " not in line)
    machine.run("import", machine.write("loops.log", without_link))
    for run in (1, 2):
        page.goto(f"{daemon.url}/runs/{run}/console")
        expect(page.locator("#r1")).to_have_text(re.compile(r"\(2 items\) => hello east\s+hello west"))
        page.locator("#r2").click()
        expect(page.locator("details[open] .output").get_by_text("slow is down")).to_be_in_viewport()
        attempts = [f"attempt {number}\\s*{item}" for item in ("slow", "slower") for number in (1, 2)]
        expect(page.locator(".items").last.locator("> details > summary")).to_have_text(list(map(re.compile, attempts)))


def test_no_colour_code_shows_or_hides_anything(daemon, page):
    payload = {"stdout": "first\x1b]0;no end\nlast line", "nested": {"lines": ["\x1b[31mred\x1b[0m"]}}
    daemon.add(playbook_events({"Print": {"web": {"status": "ok", "payload": payload}}}))
    page.goto(f"{daemon.url}/runs/1/results/1")
    expect(page.locator(".output")).to_contain_text("last line")
    expect(page.locator("pre.data")).to_have_text('{ "lines": [ "red" ] }')


def test_a_second_playbooks_recap_is_explained(machine, ansible, daemon, page):
    machine.write("go", "")
    ansible.run(daemon.url, "waiting.yml", "waiting.yml", env={"PLAYLOG_FINAL_WAIT": "60"})
    page.goto(f"{daemon.url}/runs/2")
    expect(page.locator("#recap")).to_contain_text("also count the earlier ones")
    expect(page.locator(".recap td.ok").first).to_have_text("4 (2)")


def test_the_export_has_the_whole_output_of_failures_within_its_size_and_its_notices_last(machine, daemon):
    def output(cause):
        return {"status": "failed", "payload": {"stdout": "before\n" * 20_000 + cause + "after\n" * 20_000}}

    crowd = {f"web{number}": output("COMMON CAUSE\n") for number in range(70)}
    start, *rest = playbook_events({"Build": crowd, "Migrate": {"db": output("RARE CAUSE\n")}})
    journal = [start, {"type": "notice", "level": "warning", "text": "old syntax"}, *rest]
    for number, event in enumerate(journal, 1):
        assert daemon.send("11111111-0000-4000-8000-000000000000", [event], first=number).status == 200

    report = machine.run("export", 1, "--format", "html").stdout
    assert "RARE CAUSE" in report
    assert 50 < report.count("before\nCOMMON CAUSE\nafter") < 70
    assert "left out of this file" in report
    assert "JSON" not in report
    assert re.search(r'id="r71".*<details>\s*<summary>1 notice.*old syntax', report, re.S)


@pytest.mark.parametrize("page", [{"viewport": {"width": 360, "height": 500}, "has_touch": True}], indirect=True)
def test_a_phone_shows_whole_task_names_fixed_headings_and_dates(daemon, page):
    add_fleet(daemon)
    tasks = {f"kubernetes/preinstall : Check step number {number}": {"node": "changed"} for number in range(40)}
    run = daemon.add(playbook_events(tasks))
    page.goto(f"{daemon.url}/runs/{run['id']}/grid")
    last_name = page.locator(".grid tbody th").last
    last_name.scroll_into_view_if_needed()
    page.locator(".grid-frame").scroll_into_view_if_needed()
    assert last_name.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    expect(last_name).to_be_in_viewport()
    expect(page.locator(".grid thead span")).to_be_in_viewport()

    page.goto(daemon.url)
    assert "2024" in page.locator(".runs time").last.evaluate("time => getComputedStyle(time, '::after').content")

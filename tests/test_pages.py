"""The pages, in Chromium. Every test fails if the browser's console shows an error."""

import re
import uuid

import pytest
from playwright.sync_api import expect

from support import SAMPLES, eventually
from support.events import playbook_events

RUN_VIEWS = ["", "/tasks", "/results", "/hosts", "/grid", "/console", "/details", "/diff"]


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def html(daemon, path):
    reply = daemon.request("GET", path, root="")
    assert reply.status == 200, (path, reply.body)
    return reply.body.decode()


@pytest.mark.parametrize(
    "page", [{}, {"java_script_enabled": False, "viewport": {"width": 390, "height": 800}}], indirect=True
)
def test_from_the_list_to_a_failure_to_its_source_line_under_a_sub_path(machine, recorded_nights, page):
    page.goto(machine.serve("--base-path", "/ci/playlog").url)
    expect(page.locator(".runs > li").first).to_contain_text("cannot bind port 8080")
    page.locator(".runs").get_by_role("link", name="nightly").first.click()
    expect(page.locator(".failure")).to_contain_text(
        re.compile("Check listeners.*since run 10.*cannot bind.*web-01", re.S)
    )
    expect(page.locator(".failure")).to_be_in_viewport(ratio=1)
    follow(page, "Check listeners")
    expect(page.locator(".items summary").first).to_contain_text(re.compile("failed.*8080"))
    expect(page.locator("#history .badge.failed")).to_have_count(3)
    follow(page, "nightly.yml:23")
    expect(page.locator(":target")).to_have_text("- name: Check listeners")
    expect(page.locator(":target")).to_be_in_viewport()
    assert "/ci/playlog/runs/12/files/" in page.url


def test_a_paste_keeps_its_lines_and_its_search_can_be_turned_round(recorded_nights, page):
    paste = "fatal: [web-09]: FAILED! => \n    changed: false\n    msg: mirror timed out\n    rc: 1"
    page.goto(f"{recorded_nights.url}/search")
    page.get_by_label("Search").fill(paste)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Summary")).to_contain_text("“mirror timed out” in failures")
    expect(page.locator("mark")).to_have_text(["mirror timed out"] * 2)
    expect(page.get_by_label("Search")).to_have_value(paste)

    page.get_by_label("Order").select_option("oldest first")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".timing .hint")).to_have_text(["run 3", "run 6"])


def test_search_filter_and_compare(recorded_nights, page):
    page.goto(f"{recorded_nights.url}/search")
    page.get_by_label("Search").fill('"timed out"')
    page.keyboard.press("Enter")
    expect(page.locator("mark")).to_have_text(["timed out"] * 2)
    assert page.url.endswith("/search?q=%22timed+out%22")
    json_url = page.get_by_role("link", name="JSON").evaluate("link => link.href")
    assert len(page.request.get(json_url).json()["items"]) == 2

    page.goto(f"{recorded_nights.url}/runs/last")
    page.get_by_label("Host").fill("192.*")
    page.get_by_label("Status").select_option("failed")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".results a")).to_have_text(["192.0.2.10"])
    follow(page, "Compare")
    expect(page.locator(".diff .added")).to_have_text("+    port: 8080")
    page.get_by_label("Against run").fill("11")
    page.keyboard.press("Enter")
    # The nights are real runs, so on a loaded machine one of them may also have been slower.
    headings = page.get_by_role("heading", level=2).filter(has_not_text="Much slower")
    expect(headings).to_have_text(["Still failing"])


@pytest.mark.parametrize("page", [{"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}], indirect=True)
def test_every_link_leads_somewhere_and_no_page_is_wider_than_a_phone(machine, recorded_nights, page):
    machine.run("import", SAMPLES / "2.22-default-site.log", SAMPLES / "2.19-default-typo.log")
    views = [f"/runs/{run}{view}" for run in (12, 13, 14) for view in RUN_VIEWS]
    others = "/ /hosts /hosts/web-01 /hosts/web-01/facts /tasks?task=Warm+cache /search?q=port /insights /upload"
    all_links = "[...document.querySelectorAll('a[href]')].map(a => new URL(a.getAttribute('href'), location).href)"
    links = set()
    for path in [*views, *others.split(), "/runs/12/results/4", "/runs/12/files/1"]:
        assert page.goto(recorded_nights.url + path).ok, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        links.update(page.evaluate(all_links))
    assert len(links) > 200
    for link in links:
        assert link.startswith(recorded_nights.url)
        path_and_query = link.removeprefix(recorded_nights.url).partition("#")[0]
        assert html(recorded_nights, path_and_query)


def test_from_a_slow_task_to_its_page_with_the_same_median(recorded_nights, page):
    page.goto(recorded_nights.url + "/insights")
    expect(page.locator("#looked-at")).to_contain_text("Looked at 12 runs of 1 series")
    finding = page.locator("#slow li").filter(has_text="Warm cache")
    median = re.search("median [^,]+", finding.inner_text())[0]
    finding.get_by_role("link", name="Warm cache").click()
    expect(page.locator("figcaption")).to_contain_text(f"{median} ·")
    expect(page.locator(".column-chart rect")).to_have_count(12)


def test_an_empty_history_shows_how_to_begin_and_takes_a_log(daemon, page):
    page.goto(daemon.url)
    expect(page.locator("#welcome")).to_contain_text(
        re.compile(f"playlog setup --url {daemon.url}.*callbacks_enabled", re.S)
    )
    page.locator("[type=file]").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"milk\n"})
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("alert")).to_contain_text("no Ansible output")
    page.locator("[type=file]").set_input_files(SAMPLES / "2.22-default-site.log")
    page.get_by_role("button", name="Import").click()
    expect(page.locator("#run")).to_contain_text(
        re.compile("2.22-default-site.log.*the file's time.*recap matches", re.S)
    )
    expect(page.locator("#failures")).to_contain_text("disk full on 2001:db8::10")


def test_signing_in_leads_back_and_its_cookie_can_only_read(machine, daemon, page):
    run = daemon.add(playbook_events({"Ping": {"web": "ok"}}, name="nightly"))
    writer, admin = (
        machine.run("token", "create", scope, "--scope", scope).stdout.strip() for scope in ("write", "admin")
    )
    eventually(lambda: daemon.request("GET", "/runs").status == 401)
    page.goto(f"{daemon.url}/runs/{run['uuid']}")
    for token, refusal in (("plg_guess", "unknown"), (writer, "may only write")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(refusal)
    assert all("403" in error for error in page.errors)
    page.errors.clear()
    page.get_by_label("Token").fill(admin)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("nightly")
    [cookie] = page.context.cookies()
    assert cookie["httpOnly"] is True
    assert cookie["sameSite"] == "Lax"
    statuses = [page.request.fetch(f"{daemon.url}/api/v1/runs/1", method=verb).status for verb in ("GET", "DELETE")]
    assert statuses == [200, 401]
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []
    for target in ("//example.invalid", "https://example.invalid", "%0d%0aSet-Cookie:x"):
        reply = daemon.request("POST", "/sign-in", f"token={admin}&next={target}", root="")
        assert reply.headers["Location"].startswith("./")


def test_a_live_run_updates_without_losing_what_was_typed(machine, daemon, ansible, page):
    page.goto(daemon.url)
    ansible.start(daemon.url, "waiting.yml")
    page.locator(".runs").get_by_role("link", name="waiting.yml").click()
    expect(page.locator("#tasks")).to_contain_text("Wait")
    expect(page.locator("#run .badge")).to_have_text("running")
    expect(page.locator("#failures")).to_contain_text("Now at Wait")
    expect(page.locator("#tasks .sign").last).to_have_attribute("title", "running")
    page.get_by_label("Host").fill("web")
    machine.write("go", "")
    expect(page.locator("#run .badge")).to_have_text("succeeded")
    expect(page.locator("#tasks")).to_contain_text("After")
    expect(page.get_by_label("Host")).to_be_focused()
    expect(page.get_by_label("Host")).to_have_value("web")


def markup(field):
    """Returns the field's name followed by text that would inject HTML, a script or a template if it were not escaped."""
    return f"""{field}"'><i data-injected>{{{{7*7}}}}</title></pre><script>alert(1)</script>"""


def events_full_of_markup(day, status):
    """Returns a run with one result, and with markup in every field that a page may show."""
    text_fields = "name playbook inventory host_limit controller user ansible_version python_version callback_version git_remote git_commit git_branch actor environment"
    metadata = {name: markup(name) for name in text_fields.split()}
    metadata["labels"] = [markup("label")]
    metadata["tags"] = [markup("tag")]
    metadata["ci_url"] = metadata["change_url"] = "javascript:alert(1)//://"
    metadata["arguments"] = {markup("option"): markup(day)}

    at = f"2024-05-0{day}T09:00:00Z"
    payload = {name: markup(name) for name in ("msg", "stdout", "stderr", markup("key"))}
    payload["ansible_facts"] = {"ansible_distribution": markup("fact"), markup("fact name"): [1]}
    item = {"label": markup("item"), "status": "failed", "payload": payload, "delegated_to": markup("delegate")}
    result = {
        "payload": payload,
        "items": [item],
        "retries": [{"payload": payload}],
        "diff": "+" + markup("diff"),
        "facts": True,
        "status": status,
        # Facts that are gathered on a delegate are not the host's.
        "delegated_to": markup("delegate") if day > 1 else None,
        "at": at.replace("00Z", "09Z"),
    }

    start, play, task, *rest = playbook_events({markup("task"): {markup("host"): result}}, at, **metadata)
    play["name"] = markup("play")
    task.update(path=markup("path"), line=1, role=markup("role"), action=markup("action"), tags=[markup("task tag")])
    notice = {"type": "notice", "level": markup("level"), "text": markup("notice")}
    record = {"type": "record", "key": markup("record"), "value": markup("value")}
    file = {"type": "file", "path": markup("path"), "content": markup(f"source{day}")}
    return [start, play, task, notice, record, file, *rest]


def test_markup_in_every_field_stays_text(machine, api, page):
    for day, status in enumerate(["changed"] * 3 + ["failed"], 1):
        api.add(events_full_of_markup(day, status))
    api.add([*playbook_events({}, finish=False), {"type": "run_end", "ending": "aborted", "error": markup("error")}])
    export = machine.write("report.html", machine.run("export", 4, "--format", "html", "--url", api.url).stdout)

    page.goto(f"{api.url}/hosts")
    follow(page, 'host"')
    paths = [f"/runs/4{view}" for view in [*RUN_VIEWS, "/results/1", "/files/1"]]
    paths += ["/", "/hosts", "/tasks", "/insights", "/runs/5", "/failures", "/changes", "/pending", "/series", "/audit"]
    paths += [f"/series/{api.get('/runs/4')['series_id']}", "/facts?key=distribution", f"/?{markup('unknown')}=1"]
    paths += [
        f"/search?q={markup('stdout')}",
        f"/?user={markup('user')}&status=failed",
        f"/sign-in?next={markup('next')}",
    ]
    shown = ""
    for address in [page.url, f"{page.url}/facts", export.as_uri(), *(api.url + path for path in paths)]:
        assert page.goto(address).ok, address
        assert page.locator("[data-injected], body script, [href^=javascript]").count() == 0, address
        shown += page.locator("body").text_content()
    fields = "label tag host task play role action path option notice record value source4 error item delegate diff fact key msg stdout stderr name playbook user controller"
    assert [field for field in fields.split() if markup(field) not in shown] == []


def test_a_result_shows_its_run_its_task_and_its_whole_payload(default_site_recording, page):
    run = default_site_recording.run
    daemon = default_site_recording.daemon
    result = daemon.result(run, task="Tell the balancer", host="web-01")
    page.goto(f"{daemon.url}/runs/1/results/{result['number']}")
    shown = dict(zip(page.locator("dt").all_text_contents(), page.locator("dd").all_text_contents(), strict=True))
    assert {"Started", "Ended", "Duration", "Server", "Status", *run["arguments"], *result["payload"]} <= set(shown)
    expected = {
        "Controller": run["controller"],
        "User": run["user"],
        "Ansible": run["ansible_version"],
        "Python": run["python_version"],
        "Callback": run["callback_version"],
        "Labels": "prod",
        "Play": result["play"],
        "Action": result["action"],
        "Path": f"{result['path']}:{result['line']}",
        "Host": "web-01",
        "Delegated to": result["delegated_to"],
    }
    assert {name: shown[name] for name in expected} == expected
    assert re.fullmatch(r"4 hosts, \d+ plays, \d+ tasks, \d+ results, \d+ files, \d+ records?", shown["Size"])


def test_the_end_of_long_output_is_on_the_first_screen_and_a_first_run_claims_no_history(daemon, page):
    payload = {"msg": "non-zero return code", "stdout": "step\n" * 3000 + "FATAL: no disk"}
    daemon.add(playbook_events({"Build": {"web": {"status": "failed", "payload": payload}}}, name="nightly"))
    page.goto(f"{daemon.url}/runs/1")
    message = page.locator(".message")
    expect(message).to_contain_text("FATAL: no disk")
    assert message.evaluate("box => box.scrollHeight <= box.clientHeight")
    expect(page.locator("#failures")).not_to_contain_text(re.compile("new in this run|last worked"))
    follow(page, "Build")
    output = page.locator(".output").last
    expect(output).to_be_in_viewport(ratio=1)
    gap = output.evaluate("box => box.getBoundingClientRect().bottom - box.lastChild.getBoundingClientRect().bottom")
    assert abs(gap) < 20


def test_pages_stay_small_and_the_export_keeps_every_failure_and_change(machine, daemon):
    def outcome(task, host):
        if task == 199:
            return {"status": "failed", "message": f"code {host} " + "<" * 900}
        if (task * host) % 31 == 1:
            return "changed"
        return "ok"

    tasks = {}
    for task in range(200):
        tasks[f"Step {task} " + "&" * 300] = {f"node{host}": outcome(task, host) for host in range(500)}
    run = daemon.add(playbook_events(tasks))
    bulky = {
        "status": "failed",
        "payload": {"stdout": "<\n" * 500_000},
        "items": [{"status": "ok", "payload": {"x": "'" * 9000}}] * 300,
    }
    daemon.send(uuid.uuid4(), playbook_events({"Bulky": {"node1": bulky}}))
    run_views = [f"/runs/1{view}" for view in RUN_VIEWS]
    for path in [*run_views, "/", "/search?q=code", "/hosts", "/tasks", "/runs/2/results/1"]:
        assert len(html(daemon, path).encode()) < 300_000, path
    report = machine.run("export", 1, "--format", "html").stdout
    assert len(re.findall(r' id="r\d+"', report)) == run["counts"]["failed"] + run["counts"]["changed"] > 3000
    assert f"{run['counts']['ok']} ok and 0 skipped results" in report


def test_a_log_becomes_a_report_that_needs_nothing_else(machine, page):
    machine.run("import", SAMPLES / "2.22-default-site.log")
    report = machine.write("report.html", machine.run("export", "last", "--format", "html").stdout)
    page.goto(report.as_uri())
    assert page.locator("[src], [href]:not([href^='#'], [href^='data:'])").count() == 0
    page.locator("#failures").get_by_role("link", name="Final check").click()
    expect(page.locator(":target")).to_contain_text("disk full on 2001:db8::10")


def test_a_refusal_is_a_page_for_a_browser_and_a_problem_for_a_program(daemon):
    as_page = daemon.request("GET", "/runs/7", headers={"Accept": "text/html"}, root="")
    assert as_page.status == 404
    assert b"<pre>there is no run 7" in as_page.body
    assert "default-src 'none'" in as_page.headers["Content-Security-Policy"]
    assert daemon.request("GET", "/runs/7", root="").json["detail"] == "there is no run 7"

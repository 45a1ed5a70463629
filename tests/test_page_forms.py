"""No form, link or address of the pages is a dead end."""

import html
import re

import pytest
from playwright.sync_api import expect

from support import SAMPLES
from support.events import playbook_events
from support.fleet import add_fleet
from support.teams import client

LOG = SAMPLES / "2.22-default-site.log"


def submit(page, label, value):
    page.get_by_label(label).fill(value)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def forgive(page, status):
    page.errors[:] = [error for error in page.errors if str(status) not in error]


def test_a_value_is_read_as_it_is_meant_or_marked_beside_its_field(daemon, page):
    add_fleet(daemon)
    page.goto(daemon.url)
    for since, count in [("last week", 6), ("108H", 4), (" 36h ", 1)]:
        submit(page, "Since", since)
        expect(page.locator(".runs > li")).to_have_count(count)

    page.get_by_label("Host").fill(" web-01 ")
    submit(page, "Until", "soon")
    expect(page.get_by_label("Until")).to_have_accessible_description(re.compile('"soon" is not a time'))
    assert [page.get_by_label(name).input_value() for name in ("Host", "Since", "Until")] == ["web-01", "36h", "soon"]
    expect(page.locator(".runs")).to_have_count(0)
    submit(page, "Until", "Today")
    expect(page.locator(".runs > li")).to_have_count(1)

    page.goto(f"{daemon.url}/runs/5/diff")
    submit(page, "Against run", "the first")
    expect(page.get_by_role("alert")).to_contain_text("does not name a run")
    submit(page, "Against run", "#4")
    earlier_runs = page.get_by_label("Earlier runs to compare with")
    expect(earlier_runs.locator("[aria-current]")).to_contain_text("#4")
    earlier_runs.get_by_role("link", name="#1").click()
    expect(page.get_by_label("Against run")).to_have_value("1")
    forgive(page, 400)


@pytest.mark.parametrize(
    "path", ["/search", "/tasks", "/insights", "/hosts", "/hosts/blog-01", "/failures", "/changes", "/audit"]
)
def test_every_form_comes_back_with_its_fault(daemon, path):
    add_fleet(daemon)
    reply = daemon.request("GET", path, root="", since="soon")
    assert reply.status == 400
    assert re.search('<form id="filters".*class="fault".*is not a time.*</form>', reply.body.decode(), re.S)


def test_labels_are_added_and_removed_one_by_one(daemon, page):
    add_fleet(daemon)
    page.goto(f"{daemon.url}/?status=succeeded")
    for label in ("web", "nightly", "production"):
        page.locator(".runs").get_by_role("link", name=label, exact=True).first.click()
    assert page.url.endswith("/?status=succeeded&label=web&label=nightly&environment=production")
    page.get_by_role("link", name="label: nightly").click()
    assert page.url.endswith("/?status=succeeded&label=web&environment=production")


def test_more_hosts_of_a_failure_are_only_its_own_and_a_short_name_finds_its_host(daemon, page):
    full = {f"web{number}.example.invalid": {"status": "failed", "message": "disk full"} for number in range(20)}
    daemon.add(playbook_events({"Write": full | {"db.example.invalid": {"status": "failed", "message": "read-only"}}}))
    page.goto(f"{daemon.url}/runs/1")
    page.locator(".failure").get_by_role("link", name="8 more").click()
    expect(page.locator(".results a")).to_have_text(list(full))

    page.get_by_role("link", name="Clear").click()
    submit(page, "Host", "web1")
    expect(page.locator(".results a")).to_have_text(["web1.example.invalid"])
    page.get_by_role("link", name="Clear").click()
    submit(page, "Search this run", "db")
    page.get_by_role("link", name="See the results of db.example.invalid").click()
    expect(page.locator(".results a")).to_have_text(["db.example.invalid"])

    page.goto(f"{daemon.url}/runs/1/hosts")
    page.get_by_role("link", name="web7.").click()
    expect(page.locator(".results a")).to_have_text(["web7.example.invalid"])


def test_addresses_as_people_type_and_share_them_lead_to_their_page(machine, page):
    daemon = machine.serve("--base-path", "/ci/playlog")
    machine.run("import", LOG)
    for path, heading in [
        ("/runs", "Runs"),
        ("/runs/?status=failed", "Runs"),
        ("/runs/1/", LOG.name),
        ("/hosts/web-01/", "web-01"),
        ("/runs/1/results/1?utm_source=chat", "Probe"),
    ]:
        page.goto(daemon.url + path)
        expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
        expect(page.get_by_text("does not take")).to_have_count(0)
        assert page.url.startswith(daemon.url)
    page.goto(f"{daemon.url}/?stauts=failed")
    expect(page.locator(".notice")).to_contain_text("does not take stauts")


def test_signing_in_leads_back_to_a_line_a_name_or_a_download(machine, daemon, page):
    events = playbook_events({"Ping": {"münchen": "ok"}})
    daemon.add([events[0], {"type": "file", "path": "/site.yml", "content": "line\n" * 99}, *events[1:]])
    reader = client(machine, daemon, machine.home / ".local/share/playlog/playlog.db", "reader", scope="read")

    for path, target in [("/runs/1/files/1#L28", "#L28:target"), ("/sign-in?next=hosts/münchen", "h1:text('münchen')")]:
        page.context.clear_cookies()
        page.goto(daemon.url + path)
        submit(page, "Token", reader.token)
        expect(page.locator(target)).to_be_visible()

    page.goto(f"{daemon.url}/upload")
    expect(page.locator("main")).to_contain_text("may only read")
    expect(page.locator("[type=file], nav a:text('Upload')")).to_have_count(0)

    page.context.clear_cookies()
    page.goto(f"{daemon.url}/api/v1/runs/1/export?format=csv")
    page.get_by_label("Token").fill(reader.token)
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert "münchen" in download.value.path().read_text()
    assert daemon.request("GET", "/runs", headers={"Accept": "text/html"}).status == 401


def test_an_upload_keeps_its_fields_says_what_became_of_the_run_and_is_found_by_its_name(machine, daemon, page):
    def upload(zone, content):
        page.get_by_label("time zone").fill(zone)
        page.locator("[type=file]").set_input_files({"name": "friday.log", "mimeType": "text/plain", "buffer": content})
        with page.expect_navigation():
            page.get_by_role("button", name="Import").click()

    texts = [
        "PLAY [Web] ***",
        "TASK [Ping] ***",
        "ok: [web]",
        "PLAY RECAP ***",
        "web : ok=1 changed=0 unreachable=0 failed=0",
    ]
    lines = [f"2024-05-01 09:00:0{second},000 p=7 u=ops n=ansible | {text}\n" for second, text in enumerate(texts)]
    whole = "".join(lines).encode()
    page.goto(f"{daemon.url}/upload")
    page.get_by_label("A name").fill("weekly")
    upload("Mars", whole)
    expect(page.get_by_label("time zone")).to_have_accessible_description(re.compile("not a time zone"))
    expect(page.get_by_label("A name")).to_have_value("weekly")
    forgive(page, 400)

    first_part = "".join(lines[:3]).encode()
    for content, note in [(first_part, "created this run"), (whole, "updated this run"), (whole, "changed nothing")]:
        upload("CEST", content)
        expect(page.locator("#upload")).to_contain_text(note)
        page.goto(f"{daemon.url}/upload")

    for label in ("Playbook or file", "Search"):
        page.goto(daemon.url)
        submit(page, label, "friday.log")
        expect(page.locator(".runs > li")).to_have_count(1)


def test_the_lines_on_the_empty_first_page_record_a_run(machine, daemon, ansible, page):
    page.goto(daemon.url)
    config = page.locator("#welcome pre").last.text_content()
    assert f"url = {daemon.url}" in html.unescape(
        re.sub("<.*?>", "", daemon.request("GET", "/", root="").body.decode())
    )
    (ansible.folder / "ansible.cfg").write_text(config)
    machine.write("go", "")
    ansible.run(None, "-i", "inventory.yml", "waiting.yml")
    expect(page.locator(".runs > li")).to_contain_text("waiting.yml")

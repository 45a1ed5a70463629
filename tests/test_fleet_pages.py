"""The pages that show the fleet, and those for admins, in Chromium."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support import eventually
from support.events import playbook_events
from support.fleet import add_fleet, deploy_events
from support.teams import client, team_admin

WEB_01 = "web-01.example.invalid"
PHONE = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def sign_in(page, api):
    page.goto(f"{api.url}/sign-in")
    page.get_by_label("Token").fill(api.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def walk_through_the_fleet(page, api):
    runs = add_fleet(api)
    api.add(playbook_events({"Wait": {"blog-01": "ok"}}, finish=False, name="backup"))
    page.goto(api.url)
    headings = page.locator("#attention h2")
    expect(headings).to_have_text(["2 open failures", "1 run in progress", "4 pending changes"])
    expect(page.locator("#chart figcaption")).to_contain_text(re.compile(r"2 failed\s+4 succeeded"))

    follow(page, "4 pending changes")
    expect(page.locator(".list > li")).to_have_text([re.compile("Write the schema.*new.*web-01.*web-04", re.S)])
    expect(page.locator(".diff .removed")).to_have_text("--- old comment")
    follow(page, "/etc/app.sql")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Changes to /etc/app.sql on {WEB_01}")
    expect(page.locator(".changes > li")).to_have_text(
        [re.compile(f"run {run}.*by release-bot.*{commit}.*new comment", re.S) for run, commit in ("53", "42", "11")]
    )

    follow(page, f"run {runs['halted']['id']}")
    expect(page.locator("#run")).to_contain_text(re.compile("production.*by release-bot", re.S))
    expect(page.locator("#unfinished dt")).to_have_text(["1 failed", "1 interrupted", "2 never started"])
    assert page.locator("#retry-command").text_content() == api.get("/runs/5/retry")["command"]
    follow(page, "Its series")
    expect(page.locator(".strip a")).to_have_class(["succeeded", "succeeded", "failed"])
    expect(page.locator("#rollout li")).to_have_text(
        [re.compile("22222222.*web-01.*did not complete.*1 host", re.S), re.compile("11111111.*3 hosts", re.S)]
    )

    follow(page, "Hosts")
    follow(page, "Facts")
    follow(page, "ansible_kernel")
    expect(page.locator(".shares .name")).to_have_text(["6.3", "6.1", "6.2"])
    follow(page, "4 hosts")
    expect(page.locator("tbody tr")).to_have_count(4)
    follow(page, WEB_01)
    expect(page.locator("#fact-history li")).to_have_text([re.compile("6.2 → 6.3"), re.compile("6.1 → 6.2")])


def test_from_the_first_page_to_what_is_pending_who_changed_it_and_which_version_is_where(api, page):
    walk_through_the_fleet(page, api)


def test_the_same_walk_in_firefox(daemon, firefox_page):
    walk_through_the_fleet(firefox_page, daemon)


@pytest.mark.parametrize("page", [{"permissions": ["clipboard-read", "clipboard-write"]}], indirect=True)
def test_the_main_jobs_are_done_by_keyboard(daemon, page):
    def tab_to(text):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("(document.activeElement.labels?.[0] ?? document.activeElement).innerText.trim()") == text:
                return
        raise AssertionError(f"Tab does not reach {text}")

    def press(text):
        tab_to(text)
        page.keyboard.press("Enter")

    def open_link(text):
        with page.expect_navigation():
            press(text)

    add_fleet(daemon)
    page.goto(daemon.url)
    open_link("2 open failures")
    open_link("run 5")
    press("Copy the retry command")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == daemon.get("/runs/5/retry")["command"]

    page.reload()
    open_link("What changed since it last worked?")
    expect(page.get_by_role("heading", name="Newly failed")).to_be_visible()
    open_link("Changes")
    tab_to("Host")
    page.keyboard.type("stage-01\n")
    expect(page.locator(".changes > li")).to_have_count(1)

    open_link("Failures")
    press("Dismiss")
    open_link("Dismiss this failure")
    expect(page.locator(".list > li")).to_have_text([re.compile("stage-01")])


def test_every_page_can_be_narrowed_to_one_team_or_environment(machine, api, db, page):
    add_fleet(team_admin(machine, api, db, "shop"))
    team_admin(machine, api, db, "mail").add(deploy_events(1, ["mail-01"], 4, broken=["mail-01"]))
    team_admin(machine, api, db, "other").add(playbook_events({"Ping": {"stage-01.old": "failed"}}))
    sign_in(page, client(machine, api, db, "reader", scope="read"))

    def narrow(team, environment):
        page.locator(".narrowing summary").click()
        page.get_by_label("Show only the team").select_option(team)
        page.get_by_label("Show only the environment").select_option(environment)
        page.get_by_role("button", name="Narrow every page").click()

    def pages_that_show(text):
        paths = "/ /failures /changes /hosts /search?q=port /facts?key=kernel /pending".split()
        return [path for path in paths if page.goto(api.url + path).ok and text in page.inner_text("main")]

    assert len(pages_that_show("mail-01")) == 6
    follow(page, "Failures")
    narrow("shop", "staging")
    expect(page.locator(".narrowing summary")).to_have_text("Only team shop, staging")
    expect(page.locator(".list > li")).to_have_count(1)
    expect(page.locator("main")).not_to_contain_text("Not followed")
    json_url = page.get_by_role("link", name="JSON").evaluate("link => link.href")
    assert [failure["host"] for failure in page.request.get(json_url).json()["items"]] == ["stage-01"]
    assert pages_that_show("mail-01") == pages_that_show("web-01") == []
    assert len(pages_that_show("stage-01")) == 6

    page.goto(f"{api.url}/series")
    expect(page.locator(".list > li")).to_have_count(1)
    page.locator(".narrowing summary").click()
    follow(page, "Show all")
    expect(page.locator(".list > li")).to_have_count(5)


def test_hosts_that_fail_alike_share_a_row_and_are_dismissed_one_by_one(daemon, page):
    add_fleet(daemon, host_count=12)
    page.goto(f"{daemon.url}/failures?environment=production")
    expect(page.locator(".list > li")).to_have_text([re.compile(r"Check health\s+on 3 hosts")])
    page.get_by_text("Host by host").click()
    page.locator("summary", has_text="Dismiss").first.click()
    page.get_by_role("button", name="Dismiss this failure").click()
    expect(page.locator(".list > li")).to_have_text([re.compile(r"on 2 hosts.*web-02.*web-03", re.S)])


def test_an_admin_sees_and_revokes_only_the_tokens_of_their_team(machine, api, db, page):
    blue = team_admin(machine, api, db, "blue")
    team_admin(machine, api, db, "red")
    laptop = client(machine, api, db, "laptop", "--team", "blue", scope="read")
    assert blue.request("POST", "/tokens", "name=red-ci", root="").status == 404

    sign_in(page, blue)
    follow(page, "Admin")
    expect(page.locator("tbody th")).to_have_text(["laptop", "blue-ci"])
    page.get_by_label("Revoke laptop").click()
    page.get_by_role("button", name="Revoke for good").click()
    expect(page.locator("tbody tr").last).to_contain_text(re.compile("laptop.*revoked", re.S))
    follow(page, "Audit trail")
    expect(page.locator(".list > li").first).to_contain_text(re.compile("blue-ci.*revoke token.*token laptop", re.S))
    expect(page.locator("main")).not_to_contain_text("red-ci")
    eventually(lambda: laptop.request("GET", "/runs").status == 401)


@pytest.mark.parametrize("page", [{}, PHONE], indirect=True)
def test_no_page_has_a_serious_fault_of_accessibility_or_is_wider_than_its_window(machine, daemon, page):
    runs = add_fleet(daemon, host_count=24)
    machine.run("delete", runs["blog"]["id"])
    paths = "/ /?since=soon /failures /series /changes /pending /facts?key=kernel /hosts /search?q=port /insights"
    paths += f" /tasks /upload /sign-in /tokens /audit /hosts/{WEB_01} /hosts/{WEB_01}/facts"
    paths += f" /series/{runs['halted']['series_id']} /api/v1/runs/5/export?format=html"
    views = ["", "/results", "/grid", "/console", "/details", "/diff", "/results/25"]
    for path in [*paths.split(), *(f"/runs/5{view}" for view in views)]:
        if path.startswith("/api/"):
            page.goto(machine.write("run.html", daemon.request("GET", path, root="").body).as_uri())
        else:
            page.goto(daemon.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], path
        violations = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
        serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
        assert [(found["id"], found["nodes"][0]["html"], found["nodes"][0]["any"]) for found in serious] == [], path
    page.errors[:] = [error for error in page.errors if "400" not in error]

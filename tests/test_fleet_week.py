"""A week of a real fleet, and the manual's commands and CI jobs on it."""

import csv
import io
import re
import xml.etree.ElementTree as ET

import pytest
import yaml

from support import ROOT
from support.api import Api
from support.events import playbook_events
from support.shop import WEB_HOSTS, make_shop
from support.webhooks import WebhookReceiver

DEPLOY = ["-i", "production.ini", "site.yml", "--diff"]
AD_HOC = {"ANSIBLE_LOAD_CALLBACK_PLUGINS": "1", "PLAYLOG_ENVIRONMENT": "production"}
MERGE_REQUEST = "https://git.example.invalid/ops/shop/-/merge_requests/7"


def versions(api):
    return [(group["git_commit"], group["variables"], group["hosts"]) for group in api.list("/rollout")]


def pending(api):
    return sorted((row["host"], row["task"], row["is_new"], row["first_run_id"]) for row in api.list("/pending"))


@pytest.mark.timeout(900)
def test_a_deploy_a_halted_rollout_its_retry_a_hand_edit_and_the_apply(machine, ansible, db):
    shop = make_shop(ansible)
    config = shop.machines / "web-02/app.conf"
    everyone = ["db-01", *WEB_HOSTS]
    with WebhookReceiver() as receiver:
        api = machine.serve("--db", db, "--webhook", receiver.url, "--webhook-events", "failed,pending")

        def run(*arguments, env=None, **options):
            return ansible.record(
                api, *DEPLOY, *arguments, env={"PLAYLOG_ENVIRONMENT": "production"} | (env or {}), **options
            )

        def playlog(*arguments, **options):
            return machine.run(*arguments, "--url", api.url, **options)

        # On Monday the first version goes everywhere.
        first = shop.release("1.0")
        run(env={"PLAYLOG_ACTOR": "first-developer"})
        assert versions(api) == [(first, {"app_version": "1.0"}, everyone)]
        assert api.get("/runs/1/unfinished") == {"items": [], "next": None}

        # On Tuesday the second halts in its first batch.
        second = shop.release("2.0")
        job = {"GITLAB_USER_LOGIN": "second-developer", "GITLAB_CI": "true", "CI_MERGE_REQUEST_IID": "7"}
        job["CI_MERGE_REQUEST_PROJECT_URL"] = "https://git.example.invalid/ops/shop"
        run("-e", "broken=web-01 drain=1", env=job, status=2)
        assert [(row["name"], row["outcome"], row["last_task"]) for row in api.list("/runs/2/unfinished")] == [
            ("web-01", "failed", "Check health"),
            ("web-02", "interrupted", "Check health"),
            ("db-01", "not_started", None),
            ("web-03", "not_started", None),
            ("web-04", "not_started", None),
        ]
        assert re.search(
            r"failed +web-01\n +interrupted +web-02\n +never started +db-01, web-03, web-04", playlog("show", 2).stdout
        )
        assert (
            "failed web-01; interrupted web-02; never started db-01, web-03, web-04" in receiver.next_accepted()["text"]
        )
        [unmoved] = api.list("/rollout")
        assert (unmoved["git_commit"], unmoved["unsettled_hosts"]) == (first, ["web-01", "web-02"])
        assert "Leave the balancer" in playlog("changes", "--host", "lb-01").stdout
        assert api.list("/changes", host="web-01", task="Leave*") == []
        setting = {"name": "variables.app_version", "before": "1.0", "after": "2.0"}
        assert setting in api.get("/runs/2/diff")["settings"]

        # The printed command finishes it, from any folder.
        command = playlog("retry", 2).stdout
        assert second in command
        assert "extra vars again with -e: broken, drain" in command
        assert len(api.list("/runs")) == 2
        ansible.shell(api.url, command, cwd=machine.home)
        assert sorted(host["name"] for host in api.list("/runs/3/hosts")) == everyone
        assert api.list("/failures") == []
        assert versions(api) == [(second, {"app_version": "2.0"}, everyone)]

        # On Wednesday and Thursday dry runs find edits by hand.
        config.write_text(config.read_text().replace("4", "64"))
        run("--check")
        assert pending(api) == [("web-02", "Write the config", True, 4)]
        assert "Write the config" in receiver.next_accepted()["text"]
        (shop.machines / "web-03/app.conf").write_text(config.read_text())
        run("--check", "--limit", "web-02,web-03", "-e", "warm=1")
        assert pending(api) == [("web-02", "Write the config", False, 4), ("web-03", "Write the config", True, 5)]
        [group] = receiver.next_accepted()["pending"]
        assert (group["hosts"], group["first_run_id"]) == (["web-03"], 5)
        [group] = api.list("/pending/groups")
        assert (group["hosts"], group["new_host_count"], group["subject"]) == (["web-02", "web-03"], 1, str(config))
        assert re.search(r'playlog_pending_changes{[^}]*environment="production"[^}]*} 2', api.metrics())
        assert "-workers = 64" in playlog("pending").stdout
        assert playlog("check", 5, "--fail-on", "changed", status=1).stdout.startswith("Run 5 does not pass")

        # On Friday it is applied, host by host.
        run("--limit", "web-02", "-e", "warm=1")
        assert pending(api) == [("web-03", "Write the config", True, 5)]
        [kept] = machine.json("check", 6, "--plan", 5, "--url", api.url)
        assert [task["task"] for task in kept["skipped_in_plan"]] == ["Warm the cache"]
        run("-e", "warm=1")
        assert pending(api) == []
        [strayed] = machine.json("check", 7, "--plan", 5, "--url", api.url, status=1)
        assert [(task["task"], task["hosts"]) for task in strayed["unforeseen"]] == [
            ("Warm the cache", ["web-01", "web-04"])
        ]

    blamed = machine.json("blame", "web-02", config, "--url", api.url)
    assert [(change["run_id"], change["git_commit"]) for change in blamed] == [(6, second), (2, second), (1, first)]
    assert (blamed[1]["actor"], blamed[1]["change_url"]) == ("second-developer", MERGE_REQUEST)
    assert "+version = 2.0" in blamed[1]["diff"]
    assert MERGE_REQUEST in playlog("blame", "web-02", config).stdout
    assert {row["run_id"] for row in api.list("/results", q=f'"{config}"')} == {1, 2, 4, 5, 6}

    table = list(
        csv.DictReader(io.StringIO(playlog("changes", "--environment", "production", "--format", "csv").stdout))
    )
    assert [(row["run_id"], row["host"], row["subject"]) for row in table] == [
        (str(change["run_id"]), change["host"], change["subject"] or "") for change in api.list("/changes")
    ]
    assert [row["item"] for row in table if row["host"] == "web-04" and row["task"] == "Make the folders"] == [
        "cache",
        "logs",
    ]

    # The manual's examples each have an answer in this history, once something is pending again.
    config.write_text("edited\n")
    run("--check", "--limit", "web-02")
    ansible.record(api, "-i", "production.ini", "lb-01", "-m", "ping", program="ansible", env=AD_HOC)
    manual = (ROOT / "docs/fleet.md").read_text().replace("http://127.0.0.1:8642", api.url)
    for block in re.findall(r"```sh\n(.*?)```", manual, re.S):
        for example in block.splitlines():
            command = example.replace("curl ", "curl --fail --noproxy '*' ").partition(" > ")[0]
            output = ansible.shell(api.url, command)
            may_be_empty = "history" in example or "overdue" in example
            assert may_be_empty or (output and '"items":[]' not in output), example


def steps_of_gitlab(config, project):
    for name in ("plan", "deploy"):
        job = config[name]
        variables = config["variables"] | job["variables"]
        env = {name: value.replace("$CI_PROJECT_DIR", str(project)) for name, value in variables.items()}
        env |= {
            "GITLAB_CI": "true",
            "CI_ENVIRONMENT_NAME": "production",
            "CI_JOB_URL": f"https://ci.example.invalid/{name}",
        }
        for command in job["script"] + job["after_script"]:
            yield command, env


def steps_of_github(config, project):
    job = config["jobs"]["deploy"]
    env = {name: value.replace("${{ github.workspace }}", str(project)) for name, value in job["env"].items()}
    env |= {"GITHUB_STEP_SUMMARY": str(project / ".playlog/plan.md"), "GITHUB_ACTIONS": "true"}
    for step in job["steps"]:
        if "run" in step:
            yield step["run"], env


@pytest.mark.parametrize(("number", "steps_of"), [(0, steps_of_gitlab), (1, steps_of_github)])
def test_the_manuals_jobs_report_their_own_run(machine, ansible, number, steps_of):
    shop = make_shop(ansible, web_hosts=["web-01"])
    shop.release("1.0")
    manual = (ROOT / "docs/ci.md").read_text()
    token = machine.run(*re.search(r"^playlog (token create .*)", manual, re.M)[1].split()).stdout.strip()
    api = Api(machine.serve().url, token)

    config = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", manual, re.S)[number])
    for command, env in steps_of(config, shop.folder):
        ansible.shell(api.url, command, env=env | {"PLAYLOG_URL": api.url, "PLAYLOG_TOKEN": token})
        # Another pipeline's run is always the last.
        api.add(playbook_events({"Of another pipeline": {"web1": "failed"}}, at="2100-01-01T00:00:00Z"))

    summary = (shop.folder / ".playlog/plan.md").read_text()
    assert "+version = 1.0" in summary
    assert "another pipeline" not in summary
    if steps_of is steps_of_gitlab:
        report = ET.parse(shop.folder / ".playlog/report.xml").getroot()
        assert report.get("failures") == "0"
        assert [run["check_mode"] for run in api.list("/runs", ci_url="*/deploy")] == [False]
    assert [run["git_dirty"] for run in api.list("/runs", environment="production")] == [False, False]

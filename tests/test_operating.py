"""Configuration, retention, backups, metrics and doctor."""

import datetime
import random
import re
import subprocess
import uuid

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support import eventually
from support.environments import environment
from support.events import playbook_events

MIB = 1024 * 1024


def add_run(api, days_ago, status="ok", **metadata):
    at = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=days_ago)
    return api.add(playbook_events({"Ping": {"web1": status}}, at=at.isoformat(), **metadata))["id"]


def test_a_flag_beats_a_variable_and_a_variable_beats_the_file(machine):
    config = machine.write("etc/playlog.toml", '\ufeff# Saved on Windows\r\ndb = "file.db"\r\n')
    env = {"PLAYLOG_CONFIG": config}
    assert f"{machine.home}/etc/file.db" in machine.run("runs", env=env).stderr
    env["PLAYLOG_DB"] = "variable.db"
    assert "variable.db" in machine.run("runs", env=env).stderr
    assert "flag.db" in machine.run("runs", "--db", "flag.db", env=env).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lisen = "127.0.0.1:0"', "config.toml:1: unknown field `lisen`"),
        ('[retention]\nmax_aeg = "9d"', "config.toml:2: unknown field `max_aeg`"),
        ('[retention]\nmax_age = "6m"', "could be minutes or months"),
        ("[redact]\npatterns = ['(']", "redact.patterns"),
        ('\ndb = "postgres://ops:hunter2@db/history', "config.toml:2: "),
    ],
)
def test_a_fault_in_the_configuration_is_named(machine, text, message):
    refusal = machine.run("serve", "--config", machine.write("config.toml", text), status=2).stderr
    assert message in refusal
    assert "hunter2" not in refusal


def test_retention_spares_failed_labelled_and_running_runs(machine, api, db):
    old = add_run(api, 40, name="a")
    failed = add_run(api, 41, "failed", name="a")
    ancient_failure = add_run(api, 400, "failed", name="a")
    add_run(api, 500, name="a", labels=["keep"])
    add_run(api, 500, name="a", finish=False)
    second = add_run(api, 2, name="a")
    add_run(api, 1, name="a")
    add_run(api, 3, name="b")
    no_series = add_run(api, 50)

    def pruned(*rules):
        return [run["id"] for run in machine.json("prune", "--db", db, *rules)]

    assert "no rule is set" in machine.run("prune", "--db", db, status=2).stderr
    assert pruned("--dry-run", "--max-age", "30d") == [old, failed, ancient_failure, no_series]
    assert pruned("--dry-run", "--runs-per-series", 1, "--failed-max-age", "1y") == [old, ancient_failure, second]
    assert len(api.list("/runs")) == 9
    assert pruned("--max-age", "30d", "--failed-max-age", "1y") == [old, ancient_failure, no_series]
    assert len(api.list("/runs")) == 6
    assert pruned("--max-age", "30d", "--failed-max-age", "1y") == []


def test_the_daemon_prunes_by_itself_and_gives_the_space_back(machine):
    daemon = machine.serve("--db", "history.db")
    rng = random.Random(1)
    for _ in range(10):
        add_run(daemon, 40, {"status": "ok", "payload": rng.randbytes(MIB).hex()})
    kept = add_run(daemon, 1)
    daemon.kill()
    assert len(machine.json("runs", "--db", "history.db")) == 11
    assert (machine.home / "history.db").stat().st_size > 10 * MIB
    daemon = machine.serve("--config", machine.write("config.toml", 'db = "history.db"\nretention.max_age = "30d"'))
    # A request meanwhile could put off the checkpoint at which the file shrinks.
    eventually(lambda: "deleted by retention" in daemon.log.read_text())
    assert (machine.home / "history.db").stat().st_size < MIB
    assert [run["id"] for run in daemon.list("/runs")] == [kept]


def test_a_backup_of_a_live_database_is_whole_and_private(machine, daemon):
    run = daemon.add(playbook_events({"Ping": {"web1": {"status": "ok", "payload": {"ping": "pong"}}}}))
    machine.run("backup", "copy.db")
    assert "exists" in machine.run("backup", "copy.db", status=1).stderr
    assert (machine.home / "copy.db").stat().st_mode & 0o777 == 0o600
    restored = machine.serve("--db", "copy.db")
    assert restored.everything(run) == daemon.everything(run)
    assert restored.add(playbook_events({}))["id"] == 2


def test_metrics_give_each_series_last_run_within_a_bound(api):
    def samples():
        """Maps each sample's name, followed by the values of its labels, to its value."""
        return {
            (sample.name, *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(api.metrics())
            for sample in family.samples
        }

    odd = 'say "hi" \\ and\nagain'
    add_run(api, 2, name=odd)
    api.add(playbook_events({"Ping": {"web1": "failed"}}, at="2999-01-01T00:00:00Z", name=odd))
    add_run(api, 0, finish=False, name=odd)
    found = samples()
    assert found["playlog_last_run_status", odd, "failed"] == 1
    assert found["playlog_last_run_status", odd, "succeeded"] == 0
    assert found["playlog_last_run_timestamp_seconds", odd] == 32472144000
    assert found["playlog_last_run_duration_seconds", odd] == 0
    assert found["playlog_runs_running",] == 1
    assert found["playlog_database_up",] == 1
    assert found["playlog_batches_total",] == 3
    for number in range(205):
        api.send(uuid.uuid4(), playbook_events({}, name=f"{'long' * 100}{number}"))
    assert sum(name == "playlog_last_run_timestamp_seconds" for name, *_ in samples()) == 200


def test_doctor_finds_each_reason_why_a_run_is_not_recorded(each_ansible, machine, daemon):
    config = each_ansible.folder / "ansible.cfg"
    plugin = machine.home / ".ansible/plugins/callback/playlog.py"
    env = each_ansible.env | {"ANSIBLE_CONFIG": config}

    def problems(status=1):
        report = machine.run("doctor", env=env, status=status).stdout
        return [line for line in report.splitlines() if not line.startswith("ok")]

    token = machine.run("token", "create", "ci", "--scope", "write").stdout.strip()
    enabling = config.read_text()
    config.write_text(f"{enabling}[callback_playlog]\nurl = {daemon.url}\ntoken = {token}\n")
    assert problems(status=0) == []

    config.write_text(f"{enabling}[callback_playlog]\nurl = {daemon.url}\n")
    plugin.write_text(re.sub(r"^VERSION = .*", 'VERSION = "0.0.9"', plugin.read_text(), flags=re.M))
    outdated, refused = problems()
    assert "version 0.0.9, older than" in outdated
    assert "playlog token create" in refused

    config.write_text("[callback_playlog]\nurl = http://127.0.0.1:1\n")
    plugin.unlink()
    machine.write(machine.spool / "left.jsonl", "")
    advice = ["run `playlog setup`", "add playlog to callback", "`playlog serve`", "run `playlog flush`"]
    assert [words in problem for words, problem in zip(advice, problems(), strict=True)] == [True] * 4


@pytest.mark.timeout(900)
def test_no_request_made_from_the_openapi_document_gets_a_server_error(machine, api):
    for days in range(3):
        add_run(api, days, "failed", name="a")
    command = [environment("fuzzer") / "bin/schemathesis", "run", f"{api.url}/api/v1/openapi.json", "--url", api.url]
    options = [
        "--checks=not_a_server_error",
        "--seed=1",
        "--max-examples=15",
        "--phases=coverage,fuzzing",
        "--no-color",
        # A stream's reply does not end.
        "--exclude-path=/api/v1/stream",
        "--exclude-path=/api/v1/runs/{run}/stream",
    ]
    done = subprocess.run([*command, *options], cwd=machine.home, env=machine.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert "Test cases" in done.stdout, done.stdout[-5000:]

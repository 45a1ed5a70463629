"""What each change was made to, on which machine, and what a list of changes cannot show."""

import csv
import io
import re

from support.events import lines, playbook_events

PLAYBOOK = """
- hosts: web1
  gather_facts: false
  vars: {ansible_connection: local, ansible_python_interpreter: "{{ ansible_playbook_python }}"}
  tasks:
    - name: Make a folder
      file: {path: "{{ out }}/etc/", state: directory}
    - name: Copy into it
      copy: {src: source.txt, dest: "{{ out }}/etc/"}
    - name: Set a line
      lineinfile: {path: "{{ out }}/etc/{{ item }}", line: one, create: true}
      loop: [a.conf, b.conf, a.conf]
    - name: Replace it
      replace: {path: "{{ out }}/etc/a.conf", regexp: one, replace: two}
    - name: Add a block
      blockinfile: {dest: "{{ out }}/etc/b.conf", block: more}
    - name: Write elsewhere
      copy: {content: x, dest: "{{ out }}/{{ item }}.txt"}
      delegate_to: "{{ item }}"
      loop: [db1, db2]
    - name: Fail after a change
      copy: {content: x, dest: "{{ out }}/late.txt"}
      failed_when: true
      ignore_errors: true
    - name: Hide it
      copy: {content: x, dest: "{{ out }}/hidden.txt"}
      no_log: true
    - name: Run a command
      command: "true"
    - name: Only pretend
      check_mode: true
      block:
        - group: {name: no-such-group}
        - user: {name: no-such-user}
        - pip: {name: [no-such-package==1.0], executable: "{{ pip }}"}
        - template: {src: source.txt, dest: "{{ out }}/planned.txt"}
"""
EXPECTED = [
    ("web1", "file", "etc"),
    ("web1", "file", "etc/source.txt"),
    ("web1", "file", "etc/a.conf"),
    ("web1", "file", "etc/b.conf"),
    ("web1", "file", "etc/a.conf"),
    ("web1", "file", "etc/b.conf"),
    ("db1", "file", "db1.txt"),
    ("db2", "file", "db2.txt"),
    ("web1", "file", "late.txt"),
    ("web1", "file", None),
    ("web1", "other", None),
]


def run_arguments(machine, ansible):
    machine.write("deploy/change.yml", PLAYBOOK)
    machine.write("deploy/source.txt", "text\n")
    (machine.home / "out").mkdir()
    return ["-i", "web1,db1,db2", "change.yml", "-e", f"out={machine.home}/out pip={ansible.bin}/pip"]


def subjects(machine, api, **query):
    changes = api.list("/changes", oldest_first="true", **query)
    return [
        (row["host"], row["kind"], row["subject"] and row["subject"].removeprefix(f"{machine.home}/out/"))
        for row in changes
    ]


def written(path, **fields):
    return {"status": "changed", "payload": {"dest": path, "changed": True}, **fields}


def reasons(page):
    return [caveat["reason"] for caveat in page.get("caveats", [])]


def test_real_modules_give_their_subjects(machine, each_ansible, daemon):
    each_ansible.record(daemon, *run_arguments(machine, each_ansible))
    assert subjects(machine, daemon) == EXPECTED
    assert subjects(machine, daemon, check_mode="true") == [
        ("web1", "group", "no-such-group"),
        ("web1", "user", "no-such-user"),
        ("web1", "package", "no-such-package"),
        ("web1", "file", "planned.txt"),
    ]
    assert [row["task"] for row in daemon.list("/results", q="b.conf", oldest_first="true")] == [
        "Set a line",
        "Add a block",
    ]
    assert [row["task"] for row in daemon.list("/results", delegated_to="db2")] == ["Write elsewhere"]
    assert daemon.list("/pending") == []


def test_a_verbose_log_with_diffs_gives_the_same(machine, ansible, daemon):
    env = {"ANSIBLE_CALLBACKS_ENABLED": "default", "ANSIBLE_CHECK_MODE_MARKERS": "true"}
    output = ansible.run(None, *run_arguments(machine, ansible), "-v", "--diff", env=env)
    machine.run("import", machine.write("job.log", output))
    # The log does not name the module of the hidden task.
    assert subjects(machine, daemon) == [*EXPECTED[:-2], ("web1", "other", None), EXPECTED[-1]]


def test_blame_says_what_else_may_have_touched_a_file(machine, api, db):
    tasks = {
        "Unpack": {"web1": written("/srv/app")},
        "Script": {"web1": "changed"},
        "Balance": {"web1": written("/etc/lb.conf", delegated_to="lb1")},
        "Ping": {"lb1": "ok"},
    }
    api.add(playbook_events(tasks))
    answer = machine.run("blame", "web1", "/srv/app/index.html", "--db", db)
    assert answer.stdout == ""
    assert "1 change with no known subject" in answer.stderr
    assert "A folder above it was changed" in answer.stderr
    assert len(machine.json("blame", "web1", "/srv/app/", "--db", db)) == 1

    assert "/etc/lb.conf" in machine.run("host", "lb1", "--db", db).stdout
    assert [row["task"] for row in api.list("/hosts/lb1/changes")] == ["Balance"]
    assert [row["task"] for row in api.list("/hosts/web1/changes")] == ["Script", "Unpack"]


def test_the_csv_has_every_change_once_and_no_formula(machine, api, db, sql):
    items = [{"status": "changed", "label": "=1+1", "payload": {"dest": f"/f/{number}"}} for number in range(1100)]
    for day in (1, 2):
        tasks = {
            "Loop": {"web1": {"status": "changed", "items": items}},
            "One": {"web2": written("/a", diff="-a\n+b\n")},
        }
        api.add(playbook_events(tasks, f"2024-05-0{day}T09:00:00Z"))

    rows = list(csv.DictReader(io.StringIO(machine.run("changes", "--format", "csv", "--db", db).stdout)))
    assert len({(row["run_id"], row["subject"]) for row in rows}) == len(rows) == 2202
    assert (rows[0]["diff"], rows[1]["item"]) == ("'-a\n+b\n", "'=1+1")
    assert sql("SELECT count(*) FROM playlog_changes") == [("2202",)]
    assert len(api.list("/changes", until="2024-05-01", subject="/f/10??", limit=7)) == 100
    assert [row["subject"] for row in api.list("/changes", task="One", limit=1)] == ["/a", "/a"]


def test_a_period_says_which_of_its_runs_are_gone(machine, api, db):
    def events(month, environment, **options):
        tasks = {"Write": {"web1": written("/a")}}
        return playbook_events(tasks, f"2024-{month}-01T09:00:00Z", environment=environment, uuid=month * 16, **options)

    for month, environment in (("01", "prod"), ("02", "staging")):
        api.request("POST", "/imports", lines(events(month, environment)))
    api.request("POST", "/imports", lines(events("03", "prod", finish=False, labels=["keep"])))
    machine.run("prune", "--max-age", "30d", "--db", db)

    assert reasons(api.get("/changes", environment="prod")) == ["retention", "incomplete"]
    assert reasons(api.get("/changes", environment="prod", since="2024-01-02", until="2024-02-28")) == []
    assert reasons(api.get("/changes", since="2024-01-02", until="2024-02-28")) == ["retention"]
    assert "Retention has deleted 2 runs" in machine.run("changes", "--format", "csv", "--db", db).stderr
    assert "Retention" in api.request("GET", "/changes", format="csv").headers["Playlog-Caveat"]

    machine.run("copy", "--from", db, "--to", "copy.db")
    assert "Retention has deleted 2 runs" in machine.run("changes", "--db", "copy.db").stderr
    api.request("POST", "/imports", lines(events("01", "prod")), force="true")
    assert reasons(api.get("/changes", until="2024-01-31")) == []


def test_hosts_are_grouped_by_their_diff_and_retention_keeps_what_is_pending(machine, api, db):
    def predicted(host, line):
        return written("/a", diff=f"--- before: /a\n+++ after: /tmp/{host}/a.j2\n-{line}\n+b\n")

    assert reasons(api.get("/pending")) == ["no_dry_run"]
    hosts = {"web1": predicted("web1", "a"), "web2": predicted("web2", "a"), "web3": predicted("web3", "x")}
    api.add(playbook_events({"Write": hosts}, name="site", check_mode=True))
    assert [group["hosts"] for group in api.list("/pending/groups", series="site", limit=1)] == [
        ["web1", "web2"],
        ["web3"],
    ]
    assert sorted(row["host"] for row in api.list("/pending", limit=1)) == ["web1", "web2", "web3"]

    # A failure, a task in check mode and a run in another environment each apply nothing.
    real = {"web1": "ok", "web2": "ignored", "web3": "unreachable"}
    api.add(playbook_events({"Write": real}, "2024-05-02T09:00:00Z", name="site"))
    api.add(playbook_events({"Write": {"web3": "ok"}}, "2024-05-03T09:00:00Z", name="site", environment="staging"))
    pretended = {"web3": {"status": "changed", "check_mode": True}}
    api.add(playbook_events({"Write": pretended}, "2024-05-04T09:00:00Z", name="site", host_limit="web3"))
    machine.run("prune", "--max-age", "30d", "--db", db)
    assert sorted(row["host"] for row in api.list("/pending")) == ["web2", "web3"]


def test_only_a_run_that_selects_by_the_same_patterns_shows_that_a_host_has_left(api):
    def add(day, pattern, hosts, play="Deploy", not_started=(), **metadata):
        events = playbook_events({"Write": hosts}, f"2024-05-0{day}T09:00:00Z", name="site", **metadata)
        events[1].update(name=play, host_pattern=pattern)
        events.insert(2, {"type": "selection", "host_sets": [{"names": not_started, "outcome": "not_started"}]})
        api.add(events)
        return [row["host"] for row in api.list("/pending")]

    assert add(1, "web", {"web1": written("/a"), "web2": written("/a")}, check_mode=True) == ["web1", "web2"]
    assert add(2, "web1", {"web1": "changed"}) == ["web2"]
    assert add(3, "web", {"localhost": "ok"}, play="Another") == ["web2"]
    assert add(4, "web", {"web1": "ok"}, not_started=["web2"]) == ["web2"]
    assert add(5, "web", {"web1": "ok"}) == []


def test_a_plan_foresees_changes_by_machine_and_cannot_foresee_the_handler_of_a_skipped_task(machine, daemon):
    def unforeseen(plan, real):
        daemon.add(playbook_events(plan, name="site", check_mode=True))
        events = playbook_events(real, "2024-05-02T09:00:00Z", name="site")
        run = daemon.add([event | {"handler": True} if event.get("name") == "Restart" else event for event in events])
        return [task["task"] for task in daemon.get(f"/runs/{run['id']}/check", plan=run["id"] - 1)["unforeseen"]]

    def delegated(host, delegate):
        return {"Migrate": {host: {"status": "changed", "delegated_to": delegate}}}

    assert unforeseen(delegated("web1", "db1"), delegated("web1", "db2")) == ["Migrate"]
    assert unforeseen(delegated("web1", "db1"), delegated("web2", "db1")) == []
    assert "known only as a delegate" in machine.run("host", "db2").stdout

    real = {"Build": {"web1": "changed"}, "Restart": {"web1": "changed"}}
    assert unforeseen({"Build": {"web1": {"status": "skipped", "payload": {"msg": "check mode"}}}}, real) == []
    assert unforeseen({"Build": {"web1": "changed"}}, real) == ["Restart"]


def test_a_log_does_not_claim_that_its_changes_were_real_or_made_on_a_host_named_none(machine, daemon):
    log = "PLAY [Web] ***\nTASK [Fetch] ***\nchanged: [web1 -> None]\nPLAY RECAP ***\nweb1 : ok=1 changed=1 unreachable=0 failed=0\n"
    machine.run("import", machine.write("play.log", log))
    changes = daemon.get("/changes")
    assert [(change["host"], change["check_mode"]) for change in changes["items"]] == [("web1", None)]
    assert reasons(changes) == ["mode_unknown"]


def test_a_host_that_was_never_reached_has_not_completed_or_been_checked(daemon):
    ignored = {"Write": {"web1": {"status": "ignored", "unreachable": True}}}
    daemon.add(playbook_events(ignored, name="site"))
    daemon.add(playbook_events(ignored, name="site", check_mode=True))
    assert [host["name"] for host in daemon.list("/overdue", series="site")] == ["web1"]
    assert reasons(daemon.get("/overdue", series="site", host="db1")) == ["no_hosts"]
    assert reasons(daemon.get("/pending")) == ["partial_dry_run"]


def test_markdown_keeps_text_as_text_and_fits_a_comment(api):
    nasty = "@all #1 <img src=x> [a](b) ``` |\n/close\n```\n# Heading"
    tasks = {
        f"{nasty} {number}": {nasty.replace("\n", " "): written(nasty, diff=f"{nasty}\n" * 200)}
        for number in range(100)
    }
    tasks["Fail"] = {"web1": {"status": "failed", "message": nasty}}
    run = api.add(playbook_events(tasks, name=nasty, actor=nasty, ci_url="javascript:alert(1)"))
    text = api.request("GET", f"/runs/{run['id']}/export", format="markdown").body.decode()

    assert 30_000 < len(text) < 65_536
    assert re.search(r"^- \d+ more are left out\.$", text, re.M)
    assert not re.search(r"^/", text, re.M)
    without_blocks = re.sub(r"^  (`{3,})\w*\n.*?^  \1$", "", text, flags=re.M | re.S)
    without_code = re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", without_blocks)
    assert not re.search(r"[@<|`\[]|#1|Heading|javascript", without_code), without_code

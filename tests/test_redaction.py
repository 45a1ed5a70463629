"""Secrets stay out of the journal, the replies and the database."""

import json
import random
import string

from support import ROOT, SAMPLES
from support.events import playbook_events
from support.secrets import Recorded, readable_content

VAULT_PLAYBOOK = """
- hosts: web-01:192.0.2.10
  gather_facts: false
  vars_files: [secrets/whole.yml, secrets/inline.yml]
  vars:
    {in_play}
  roles: [audit]
  tasks:
    - include_vars: secrets/included.yml
    - include_vars: secrets/included_inline.yml
    - name: Echo
      command: echo {{{{ item }}}}
      loop: "{{{{ query('vars', *names) }}}}"
      vars:
        names: [in_play, whole, inline, included, included_inline, in_group, in_host, in_role, in_extra, in_extra_file]
    - name: Look up
      fail: {{msg: "got {{{{ lookup('file', 'looked_up.txt') }}}} today"}}
      ignore_errors: true
    - name: Install
      copy: {{src: key.pem, dest: "{{{{ lookup('env', 'HOME') }}}}/key{{{{ idx }}}}.pem", mode: "0600"}}
    - include_tasks: tasks/vaulted.yml
    - set_stats: {{data: {{kept: "{{{{ whole }}}}"}}}}
"""


def test_what_came_from_a_vault_never_reaches_the_journal(each_ansible, machine):
    folder = each_ansible.folder
    password = machine.write("password", "opensesame")
    # One process encrypts them all, since starting Ansible is slow.
    whole = {
        "secrets/whole.yml": "whole: planted-whole",
        "secrets/included.yml": "included: planted-included",
        "group_vars/web/vault.yml": "in_group: planted-group",
        "extra.yml": "in_extra_file: planted-extra-file",
        "files/looked_up.txt": "planted-lookup",
        "vars/unused.yml": "twice: 1\ntwice: 2",
        "files/key.pem": "planted-first-line\nshort\nplanted-last-line\n",
        "tasks/vaulted.yml": "- debug: {msg: hello} # planted-tasks",
    }
    inline = ["in_play", "inline", "included_inline", "in_host", "in_role", "in_extra"]
    contents = whole | {f"../{name}.txt": f"planted-{name}" for name in inline}
    paths = [machine.write(folder / name, content) for name, content in contents.items()]
    each_ansible.run("", "encrypt", "--vault-password-file", password, *paths, program="ansible-vault")

    def variable(name, indent="  "):
        """Returns the YAML that sets this variable to its encrypted value."""
        encrypted = (machine.home / f"{name}.txt").read_text()
        return f"{name}: !vault |\n" + "".join(f"{indent}{line}\n" for line in encrypted.splitlines())

    for path, name in [
        ("secrets/inline.yml", "inline"),
        ("secrets/included_inline.yml", "included_inline"),
        ("host_vars/web-01.yml", "in_host"),
        ("roles/audit/defaults/main.yml", "in_role"),
        ("../extra_inline.yml", "in_extra"),
    ]:
        machine.write(folder / path, variable(name))
    machine.write(folder / "host_vars/192.0.2.10.yml", "in_host: in-plain-sight")
    machine.write(folder / "vault.yml", VAULT_PLAYBOOK.format(in_play=variable("in_play", " " * 6)))
    extra_vars = ["-e", "@extra.yml", "-e", "@../extra_inline.yml"]
    output = each_ansible.run(
        "http://127.0.0.1:1", "vault.yml", "--diff", "--vault-password-file", password, *extra_vars
    )
    assert "playlog: part" not in output
    assert "twice" not in output
    [journal] = machine.spool.iterdir()
    leaking_lines = [line for line in journal.read_text().splitlines() if "planted" in line]
    excerpts = [line[max(0, line.index("planted") - 80) :][:160] for line in leaking_lines]
    assert excerpts == []
    assert "short" not in journal.read_text()
    assert "in-plain-sight" in journal.read_text()
    assert [run["recap_check"] for run in machine.json("import", journal)] == ["matches"]


def leaky_events():
    failure = {
        "status": "failed",
        "payload": {
            "msg": "password authentication failed for postgres://ops:planted1@db/app",
            "invocation": {"login_password": "planted2"},
        },
        "items": [
            {
                "label": "{'token': 'planted3'}",
                "status": "ok",
                "payload": {"cmd": ["curl", "-H", "Authorization: Bearer planted4"]},
            }
        ],
        "retries": [
            {"payload": {"stdout": "-----BEGIN RSA PRIVATE KEY-----\nplanted5\n-----END RSA PRIVATE KEY-----"}}
        ],
        "diff": "+password = planted6\n",
    }
    return [
        *playbook_events(
            {"Connect": {"web1": failure}}, finish=False, arguments={"ssh_extra_args": "sshpass -p planted7"}
        ),
        {"type": "file", "path": "site.yml", "content": "- vars:\n    api_key: planted8\n    ticket: ACME-4242\n"},
        {"type": "record", "key": "root_password", "value": "planted9"},
        {"type": "notice", "level": "warning", "text": "using ghp_" + "planted0" * 5},
        {"type": "run_end", "ending": "aborted", "error": "bad SECRET_KEY=planted10"},
    ]


def test_the_daemon_masks_every_source_before_storing(machine):
    machine.write(".config/playlog/config.toml", "db = '../../history.db'\n[redact]\npatterns = ['ACME-(\\d+)']\n")
    daemon = machine.serve()
    sent = daemon.add(leaky_events())
    log = 'PLAY [a] ***\nTASK [b] ***\nexport TOKEN=planted11\nok: [web1] => (item=password=planted12) => {"db_pass": "planted13", "id": "ACME-4242"}\n'
    reply = daemon.request("POST", "/imports", log)
    [local] = machine.json("import", machine.write("local.log", log + "ok: [web2]\n"))
    runs = [daemon.everything(run) for run in daemon.list("/runs")]
    replies = json.dumps([reply.json, local, *runs]).encode()
    export = daemon.request("GET", "/runs/1/export").body
    for place in (replies, export, readable_content(machine.home / "history.db")):
        assert b"planted" not in place
        assert b"ACME-4242" not in place
        assert b"ACME-********" in place
    assert daemon.result(sent)["message"] == "password authentication failed for postgres://ops:********@db/app"


def test_redact_applies_todays_rules_to_what_is_stored(machine, db):
    daemon = machine.serve("--db", db)
    live = daemon.add(leaky_events()[:-1])
    log = machine.write("old.log", (SAMPLES / "2.9-default-site.log").read_text().replace("lock held", "ACME-4242"))
    imported, untouched = machine.json("import", "--db", db, log, SAMPLES / "2.9-default-free.log", "--label", "old")
    expected = [json.dumps(daemon.everything(run)).replace("ACME-4242", "********") for run in (imported, untouched)]
    done = machine.run("redact", "--db", db, "--pattern", r"ACME-\d+")
    assert "in 2 runs" in done.stderr
    assert "Not reached: backups" in done.stderr
    assert [json.dumps(daemon.everything(run)) for run in (imported, untouched)] == expected
    assert daemon.get("/runs/1/files/1")["content"].endswith("ticket: ********\n")
    if "://" not in db:
        assert b"ACME" not in readable_content(machine.home / "history.db")
    assert daemon.get("/runs/1") == live
    assert daemon.send(live["uuid"], leaky_events()).json == {"acked": len(leaky_events())}
    assert machine.json("import", "--db", db, log)[0]["outcome"] == "unchanged"
    assert "in 0 runs" in machine.run("redact", "--db", db, "--pattern", r"ACME-\d+").stderr


def test_real_messages_lose_their_secrets_and_keep_their_diagnoses(each_ansible, machine):
    cases = json.loads((ROOT / "tests/masking/messages.json").read_text())
    secret = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=10))
    hidden = [text.replace("<secret>", secret) for text in cases["hidden"]]
    machine.write(each_ansible.folder / "texts.json", json.dumps(cases["readable"] + hidden))

    tasks = [
        {"debug": {"msg": f"{{{{ (lookup('file', 'texts.json') | from_json)[{index}] }}}}"}}
        for index in range(len(cases["readable"] + hidden))
    ]
    recorded = Recorded(each_ansible, json.dumps([{"hosts": "web-01", "gather_facts": False, "tasks": tasks}]))
    assert recorded.messages()[: len(cases["readable"])] == cases["readable"]
    assert secret in recorded.journal
    assert secret not in recorded.stored()


def test_a_users_pattern_reaches_every_text_but_a_hosts_name(machine, db):
    daemon = machine.serve("--db", db)
    hook = "/hooks/k3y"
    result = {"status": "ok", "delegated_to": hook, "payload": {"url": f"https://chat{hook}", hook: [hook]}}
    events = playbook_events({f"Call {hook}": {"web1": result}}, name=hook, playbook=f"{hook}.yml", labels=[hook])
    events.insert(-2, {"type": "file", "path": f"{hook}.yml", "content": hook})
    events.insert(-2, {"type": "record", "key": hook, "value": hook})
    run = daemon.add(events)

    assert "in 1 run " in machine.run("redact", "--db", db, "--pattern", "/hooks/[a-z0-9]+").stderr
    assert "k3y" not in json.dumps(daemon.everything(run))
    assert daemon.list("/results", q="k3y") == []
    if "://" not in db:
        assert b"k3y" not in readable_content(machine.home / "history.db")

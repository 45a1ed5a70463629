"""The callback records the vars files and templates that a run used, and names those that it must leave out.

Every secret in these playbooks has the word "planted" in it.
"""

import json

from support.secrets import Recorded, encrypt, leaks

PLAY = "- hosts: web-01\n  gather_facts: false\n"


def write_files(ansible, content_by_name):
    for name, content in content_by_name.items():
        ansible.machine.write(ansible.folder / name, content)


def events_of(recorded, event_type):
    events = [json.loads(line) for line in recorded.journal.splitlines()]
    return [event for event in events if event["type"] == event_type]


def short(path):
    return path.rpartition("/deploy/")[2]


def recorded_files(recorded):
    return {short(file["path"]): file["content"] for file in events_of(recorded, "file")}


def unrecorded_files(recorded):
    [update] = [update for update in events_of(recorded, "run_update") if "unrecorded_files" in update]
    return {short(file["path"]): file["reason"] for file in update["unrecorded_files"]["items"]}


USED_FILES = {
    "imported.yml": PLAY + "  roles: [only_defaults]\n",
    "extra.yml": "from_extra: 1\n",
    "plain.yml": "from_plain: 1\n",
    "by_fact/blue.yml": "from_fact: 1\n",
    "by_fact/second.yml": "from_second: 1\n",
    "vars/included.yml": "from_included: 1\n",
    "vars/folder/one.yml": "from_folder: 1\n",
    "group_vars/all.yml": "from_all: 1\n",
    "group_vars/web/main.yml": "from_web: 1\n",
    "host_vars/web-01.yml": "",
    "roles/only_defaults/defaults/main.yml": "from_defaults: 1\n",
    "roles/app/defaults/main/ports.yml": "port: 80\n",
    "roles/app/vars/main.yml": "from_role_vars: 1\n",
    "roles/app/meta/main.yml": "dependencies: [base]\n",
    "roles/app/tasks/main.yml": "- import_tasks: configure.yml\n",
    "roles/app/tasks/configure.yml": "- template: src={{ item }}.j2 dest={{ playbook_dir }}/out\n  loop: [app]\n",
    "roles/app/templates/app.j2": "{% include 'part.j2' %}\n",
    "roles/app/templates/part.j2": "port {{ port }}\n",
    "roles/base/defaults/main.yml": "from_dependency: 1\n",
    "roles/late/defaults/main.yml": "from_late: 1\n",
    "roles/late/tasks/main.yml": "- debug: {msg: \"{{ lookup('template', 'looked_up.j2') }}\"}\n",
    "roles/late/templates/looked_up.j2": "{{ from_late }}\n",
}
UNUSED_FILES = {
    "by_fact/green.yml": "unused: 1\n",
    "group_vars/db.yml": "unused: 1\n",
    "host_vars/192.0.2.10.yml": "unused: 1\n",
    "roles/app/vars/other.yml": "unused: 1\n",
    "roles/app/templates/other.j2": "unused\n",
}
USING_TASKS = """
  vars_files: [plain.yml, "by_fact/{{ colour | default('second') }}.yml", [by_fact/absent.yml, by_fact/second.yml]]
  roles: [app]
  tasks:
    - set_fact: {colour: blue}
    - include_vars: "{{ 'included' }}.yml"
    - include_vars: {dir: vars/folder}
    - include_role: {name: late}
- import_playbook: imported.yml
"""


def test_each_kind_of_file_that_a_run_uses_is_recorded_and_no_other(each_ansible):
    write_files(each_ansible, USED_FILES | UNUSED_FILES)
    recorded = Recorded(each_ansible, PLAY + USING_TASKS, "-e", "@extra.yml")

    assert recorded_files(recorded) == USED_FILES | {"secrets.yml": PLAY + USING_TASKS}
    assert len(events_of(recorded, "file")) == len(USED_FILES) + 1
    assert unrecorded_files(recorded) == {"inventory.yml": "inventory"}


HIDDEN_FILES = {
    "vars/planted-name.yml": "a: planted-included\n",
    "vars/twice.yml": "b: planted-twice\n",
    "vars/of_play.yml": "c: planted-play\n",
    "templates/quiet.j2": "planted-template {% include 'inner.j2' %}\n",
    "templates/inner.j2": "planted-inner\n",
    "templates/looked_up.j2": "planted-lookup\n",
    **{f"roles/{role}/defaults/main.yml": f"d: planted-{role}\n" for role in ("listed", "imported", "applied", "idle")},
    **{f"roles/{role}/tasks/main.yml": "- debug: {msg: hello}\n" for role in ("listed", "imported", "applied", "idle")},
}
HIDING_TASKS = """
  vars: {quiet: true}
  vars_files: [vars/twice.yml]
  roles:
    - role: listed
      no_log: true
  tasks:
    - include_vars: "{{ 'detnalp' | reverse }}-name.yml"
      no_log: "{{ quiet }}"
    - include_vars: twice.yml
      no_log: true
    - block:
        - template: {src: "{{ item }}.j2", dest: "{{ playbook_dir }}/out"}
          loop: [quiet]
        - debug: {msg: "{{ lookup('template', 'looked_up.j2') }}"}
      no_log: true
    - import_role: {name: imported}
      no_log: true
    - include_role: {name: applied, apply: {no_log: true}}
- hosts: web-01
  gather_facts: false
  no_log: true
  vars_files: [vars/of_play.yml]
  tasks:
    - debug: {msg: hello}
- hosts: nobody
  no_log: true
  roles: [idle]
"""


def test_no_file_that_was_used_under_no_log_is_recorded_or_named(each_ansible):
    write_files(each_ansible, HIDDEN_FILES)
    recorded = Recorded(each_ansible, PLAY + HIDING_TASKS)

    assert leaks(recorded.journal, "planted") == []
    unrecorded = unrecorded_files(recorded)
    assert [unrecorded[f"secrets.yml:{line}"] for line in (10, 12, 15)] == ["no_log"] * 3


def test_no_file_is_recorded_when_no_log_is_the_default(each_ansible):
    write_files(each_ansible, {"group_vars/all.yml": "a: planted-group\n", "templates/a.j2": "planted-template\n"})
    tasks = '  tasks:\n    - template: {src: a.j2, dest: "{{ playbook_dir }}/out"}\n'
    recorded = Recorded(each_ansible, PLAY + tasks, env={"ANSIBLE_NO_LOG": "1"})
    assert leaks(recorded.journal, "planted") == []
    assert "no_log" in unrecorded_files(recorded).values()


NAMED_SECRETS = """\
db_password: planted-named
api_token: >-
  planted-folded-first
  planted-folded-second
quoted_secret: 'planted-it''s'
escaped_secret: "planted-\\u00e9-tail"
short_password: plantd
copy_of_vault: planted-in-vault
"""
LEAVING_TASKS = """
  vars_files: [vault.yml, large.yml, named.yml, inline.yml]
  tasks:
    - template: {src: "{{ item }}", dest: "{{ playbook_dir }}/out"}
      loop: [vaulted.j2, computed.j2]
    - copy: {src: key.pem, dest: "{{ playbook_dir }}/out"}
    - debug: {msg: "{{ lookup('file', 'key.pem') | length }}"}
"""


def test_what_is_left_out_is_named_with_its_reason_and_secrets_are_masked(each_ansible, machine):
    vaulted = {"vault.yml": "a: planted-in-vault", "templates/vaulted.j2": "planted-template", "one": "planted-inline"}
    options = encrypt(each_ansible, vaulted)
    ciphertext = (each_ansible.folder / "one").read_text().splitlines()
    files = {
        "inline.yml": "inline: !vault |\n" + "".join(f"  {line}\n" for line in ciphertext) + "after: 1\n",
        "large.yml": "large: 1\n" + "# padding\n" * 110_000,
        "named.yml": NAMED_SECRETS,
        "templates/computed.j2": "{% include 'empty' ~ '.j2' %}{{ hostvars['db-down'].other }}\n",
        "templates/empty.j2": "",
        "host_vars/db-down.yml": "other: 1\n",
        "files/key.pem": "planted-key",
    }
    write_files(each_ansible, files)
    outside = machine.write("survey.yml", "answer: planted-outside\n")
    recorded = Recorded(each_ansible, PLAY + LEAVING_TASKS, *options, "-e", f"@{outside}")

    assert unrecorded_files(recorded) == {
        "vault.yml": "vaulted",
        "templates/vaulted.j2": "vaulted",
        "large.yml": "too_large",
        "templates/computed.j2": "computed_name",
        str(outside): "outside_project",
        "inventory.yml": "inventory",
        "files/key.pem": "copied",
        "secrets.yml:9": "lookup",
        "host_vars/db-down.yml": "other_host",
    }
    assert leaks(recorded.journal, "planted", "ANSIBLE_VAULT", ciphertext[1]) == []
    assert leaks(recorded.stored(), "planted", "plantd") == []
    assert recorded_files(recorded)["inline.yml"].split("\n")[len(ciphertext) + 1] == "after: 1"


def test_files_keep_their_paths_through_a_link_and_a_broken_one_is_recorded(each_ansible, machine):
    write_files(each_ansible, {"vars/broken.yml": "a: [\n", "templates/broken.j2": "{{ undefined_one }}\n"})
    machine.write("shared/all.yml", "linked: 1\n")
    (each_ansible.folder / "group_vars").symlink_to(machine.home / "shared")
    tasks = """
  serial: 1
  tasks:
    - template: {src: broken.j2, dest: "{{ playbook_dir }}/out"}
      ignore_errors: true
    - include_vars: broken.yml
"""
    recorded = Recorded(each_ansible, PLAY + tasks, status=2)
    assert set(recorded_files(recorded)) == {
        "secrets.yml",
        "group_vars/all.yml",
        "vars/broken.yml",
        "templates/broken.j2",
    }


def test_an_ad_hoc_command_and_an_aborted_run_record_their_files(ansible, machine, daemon):
    write_files(ansible, {"group_vars/web.yml": "a: 1\n"})
    ad_hoc = ansible.record(
        daemon, "web-01", "-m", "debug", program="ansible", env={"ANSIBLE_LOAD_CALLBACK_PLUGINS": "1"}
    )
    machine.write(
        ansible.folder / "stop.yml", PLAY + "  tasks:\n    - {debug: {}, changed_when: true, notify: absent}\n"
    )
    aborted = ansible.record(daemon, "stop.yml", status=1)

    assert aborted["status"] == "aborted"
    for run in (ad_hoc, aborted):
        assert "group_vars/web.yml" in [short(file["path"]) for file in daemon.list(f"/runs/{run['id']}/files")]
        assert [file["reason"] for file in run["unrecorded_files"]["items"]] == ["inventory"]

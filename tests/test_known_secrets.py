"""What the controller knows to be secret never reaches the journal, and masking it spoils nothing else.

Every secret in these playbooks has the word "planted" in it.
"""

import base64
import json
import os
import pty
import random
import string
import urllib.parse

import pytest

from support.controller import Ansible
from support.secrets import Recorded, encrypt, leaks

PLAY = "- hosts: web-01\n  gather_facts: false\n"

VAULTED_FILES = {
    "host_vars/192.0.2.10/vault.yml": "of_host: planted-other-host",
    "group_vars/db.yml": "of_group: planted-other-group",
    "inventories/extra/group_vars/far.yml": "of_inventory: planted-other-inventory",
    "files/listed.yml": "keys:\n  - planted-item\n  - 'planted-quoted' # old\nlast: planted-commented # new\n",
    "files/app.ini": "[main]\nkey = planted-setting ; old\n",
    "files/users.csv": "ops,planted-cell\n",
    "private/deep/key.txt": "planted-elsewhere",
    "numbers.yml": "pin: 7070707070\nowners: {planted-key-1: ops}\nlimits: {connections: 20000}\n",
}
VAULT_TASKS = """
  vars_files: [numbers.yml]
  tasks:
    - command: echo {{ hostvars['192.0.2.10'].of_host }} {{ hostvars['db-down'].of_group }} {{ hostvars.far1.of_inventory }}
    - debug: {msg: "{{ (lookup('file', 'listed.yml') | from_yaml).values() | list }}"}
    - debug: {msg: "{{ lookup('file', 'app.ini').split()[3] }} {{ lookup('file', 'users.csv').split(',')[1] }}"}
    - debug: {msg: "{{ lookup('file', 'private/deep/key.txt') }}"}
    - debug: {var: pin}
    - debug: {var: owners}
    - name: "Tell {{ owners | first }}"
      debug: {msg: "too many connections"}
"""


def test_a_vaulted_value_is_masked_however_it_is_reached(each_ansible, machine):
    machine.write(each_ansible.folder / "inventories/extra/hosts", "[far]\nfar1\n")
    options = encrypt(each_ansible, VAULTED_FILES)
    inventories = ["-i", "inventory.yml", "-i", "inventories/extra/hosts"]
    recorded = Recorded(each_ansible, PLAY + VAULT_TASKS, *options, *inventories)

    assert leaks(recorded.journal, "planted", "7070707070") == []
    assert recorded.messages()[-1] == "too many connections"


COMMON_WORDS = ["postgres", "password", "mysqldump", "Authorization", "db_token", "redis-cli"]
CUE_TASKS = """
  vars_files: [words.yml]
  vars: {unknown: "{{ 'detnalp' | reverse }}9"}
  tasks:
    - debug: {msg: "postgres://app:{{ unknown }}@db"}
    - debug: {msg: {db_password: "{{ unknown }}", db_token: "{{ unknown }}", password: "{{ unknown }}"}}
    - debug: {msg: "password: {{ unknown }}\\ndb_token={{ unknown }}\\nAuthorization: Basic {{ unknown }}"}
    - debug: {msg: "mysqldump -u app -p{{ unknown }} shop; redis-cli -a {{ unknown }}"}
    - debug: {msg: "-----BEGIN PRIVATE KEY-----\\n{{ unknown }}\\n-----END PRIVATE KEY-----"}
    - name: Install postgresql
      debug: {msg: password authentication failed}
"""


def test_a_vaulted_word_does_not_hide_another_secret_from_the_daemon(each_ansible):
    key = "-----BEGIN PRIVATE KEY-----\nQUJDREVGR0hJSktMTU5P\n-----END PRIVATE KEY-----\n"
    options = encrypt(each_ansible, {"words.yml": json.dumps({"words": COMMON_WORDS, "key": key})})
    recorded = Recorded(each_ansible, PLAY + CUE_TASKS, *options)

    assert "planted9" in recorded.journal
    assert leaks(recorded.stored(), "planted") == []
    if "$REDACTED$" not in recorded.output:
        last = recorded.results()[-1]
        assert (last["task"], last["message"]) == ("Install postgresql", "password authentication failed")


REGISTERED_PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: {msg: "{{ 'detnalp' | reverse | register_secret }} {{ 'evil' | reverse | register_secret }}"}
- name: Play planted
  hosts: planted-a,planted-live,planted-planted
  gather_facts: false
  vars: {word: "{{ 'detnalp' | reverse }}", playlog_labels: [planted]}
  tasks:
    - set_stats: {data: {planted_key: "{{ word }}"}, per_host: true}
    - include_tasks: planted.yml
      loop: ["{{ word }}"]
    - name: Task planted
      debug: {msg: "{{ lookup('env', 'API_TOKEN') }}"}
      delegate_to: "{{ word }}-a"
      tags: [planted]
    - debug: {msg: item}
      delegate_to: "{{ word }}-a"
      loop: [1]
"""


def test_the_history_shows_no_more_than_the_terminal(machine):
    ansible = Ansible(machine, "newest")
    machine.write(ansible.folder / "planted.yml", "- debug: {msg: included}\n")
    inventory = ["-i", "planted-a,planted-live,planted-planted,", "-c", "local"]
    recorded = Recorded(ansible, REGISTERED_PLAYBOOK, *inventory, env={"API_TOKEN": "first-half-live-second-half"})

    # The run's start and its playbook were recorded before anything had been registered.
    events = recorded.journal.splitlines()
    first_result = next(index for index, event in enumerate(events) if '"type":"result"' in event)
    assert leaks("\n".join(events[first_result:]), "planted", "-half") == []
    assert leaks(recorded.output, "planted") == []

    hosts = {result["host"] for result in recorded.results()}
    assert hosts == {"localhost", "$REDACTED$-a", "$REDACTED$-$REDACTED$", "$REDACTED$-$REDACTED$ (2)"}
    assert recorded.run()["recap_check"] == "matches"


NAMED_FILES = {
    "hosts.ini": "web-01 api_token=planted-inventory\nweb-02 ansible_password=planted-connection\n",
    "host_vars/web-02.yml": "database: {user: application, password: planted-host-vars}",
    "extra.json": '{"users": [{"name": "operator", "passphrase": "planted-extra-file"}]}',
}
NAMED_TASKS = """
  vars: {update_password: on_create, private_key: /etc/ssl/private/web.key}
  tasks:
    - set_fact: {session_token: "{{ 'tcaf-detnalp' | reverse }}"}
    - command: echo {{ item }}
      loop:
        - "{{ db_password }} {{ short_pass }} {{ api_token }} {{ users[0].passphrase }} {{ session_token }}"
        - "{{ hostvars['web-02'].ansible_password }} {{ hostvars['web-02'].database.password }}"
        - "{{ lookup('env', 'DEPLOY_TOKEN') }} {{ lookup('env', 'DEPLOY_TOKEN') | urlencode }}"
        - "{{ db_password | b64encode }} {{ ('ops:' + db_password) | b64encode }}"
    - command: echo {{ item.password }}
      loop: [{name: app, password: planted-item}]
    - shell: echo $APP_SECRET
      environment: {APP_SECRET: planted-environment}
    - command: echo {{ 'tuptuo-detnalp' | reverse }}
      register: admin_token
    - debug: {msg: "{{ update_password }} {{ private_key }} {{ users[0].name }} {{ region }}"}
"""


def test_a_variable_with_a_secrets_name_is_masked_wherever_it_goes(each_ansible, machine):
    for name, content in NAMED_FILES.items():
        machine.write(each_ansible.folder / name, content)
    extra_vars = "db_password=planted-extra short_pass=s3cret region=eu-central-1 ansible_connection=local"
    python = f"ansible_python_interpreter={each_ansible.bin}/python"
    arguments = ["-i", "hosts.ini", "-e", extra_vars, "-e", python, "-e", "@extra.json"]
    recorded = Recorded(each_ansible, PLAY + NAMED_TASKS, *arguments, env={"DEPLOY_TOKEN": "a+b/planted=="})

    encoded = [base64.b64encode(text).decode()[8:-4] for text in (b"planted-extra", b"ops:planted-extra")]
    assert all(text in recorded.output for text in encoded)
    # The playbook's source is recorded before its tasks' own secrets are known, so only the daemon masks them there.
    results = "\n".join(event for event in recorded.journal.splitlines() if '"type":"file"' not in event)
    assert leaks(results, "planted", "s3cret", *encoded) == []
    assert leaks(recorded.stored(), "planted", "s3cret", *encoded) == []
    assert recorded.messages()[-1] == "on_create /etc/ssl/private/web.key operator eu-central-1"


PROMPT_TASKS = """
  vars_prompt:
    - {name: answer, prompt: Private question}
    - {name: release, prompt: Public question, private: false}
  tasks:
    - command: echo {{ answer }} {{ 'hss-detnalp' | reverse }} {{ 'emoceb-detnalp' | reverse }}
    - debug: {msg: "{{ release }}"}
"""
ANSWERS = {
    "SSH password": "planted-ssh",
    "BECOME password": "planted-become",
    "Private question": "planted-answer",
    "Public question": "release-2024",
}


def test_what_was_typed_in_private_is_masked(each_ansible, machine):
    machine.write(each_ansible.folder / "ask.yml", PLAY + PROMPT_TASKS)
    keyboard, terminal = pty.openpty()
    process = each_ansible.start(Recorded.NO_DAEMON, "ask.yml", "--ask-pass", "--ask-become-pass", stdin=terminal)
    output = ""
    for prompt, answer in ANSWERS.items():
        while not (prompt in output and output.endswith(": ")):
            character = process.stdout.read(1)
            assert character, output
            output += character
        os.write(keyboard, f"{answer}\n".encode())
    output += process.stdout.read()
    assert process.wait() == 0, output
    os.close(keyboard)
    os.close(terminal)

    [journal] = machine.spool.iterdir()
    assert leaks(journal.read_text(), "planted") == []
    assert '"msg":"release-2024"' in journal.read_text()


def test_a_missing_variable_is_named(each_ansible):
    tasks = "  tasks:\n    - user: {name: app, password: '{{ vault_db_password }}'}\n"
    recorded = Recorded(each_ansible, PLAY + tasks, status=2)
    assert "'vault_db_password' is undefined" in recorded.messages()[0]


def test_arguments_in_a_logs_task_names_are_masked(each_ansible, machine):
    tasks = """
  tasks:
    - name: Add the user
      set_fact: {login_user: app, login_password: "planted, twice planted", state: present}
    - command: echo https://ops:planted@db
"""
    recorded = Recorded(each_ansible, PLAY + tasks, env={"ANSIBLE_DISPLAY_ARGS_TO_STDOUT": "1"})
    assert "login_password=planted" in recorded.output

    daemon = machine.serve("--db", "from-log.db")
    daemon.request("POST", "/imports", recorded.output)
    names = [task["name"] for task in daemon.list("/runs/1/tasks")]
    assert names[0] == "Add the user login_user=app, login_password=********, state=present"
    assert leaks(json.dumps(names), "planted") == []


class Planter:
    """Makes random secrets and random payloads that hold them, and remembers what must not be found afterwards."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.cores = [self.text(string.ascii_letters + string.digits, 12, 12) for _ in range(20)]
        self.secrets = [
            self.text("ab é'\"\\/+&=:#", 0, 4).strip() + core + self.text("z!@$", 0, 3) for core in self.cores
        ]
        self.numbers = [self.random.randrange(10**11, 10**12) for _ in range(3)]
        self.traces = [*self.cores, *map(str, self.numbers)]

    def text(self, alphabet, shortest, longest):
        return "".join(self.random.choices(alphabet, k=self.random.randint(shortest, longest)))

    def string(self):
        secret = self.random.choice(self.secrets)
        form = self.random.choice([str, str, json.dumps, repr, urllib.parse.quote_plus, self.in_base64])
        return self.text("xy 1\né-", 0, 9) + form(secret) + self.text("xy 1\né-", 0, 9)

    def in_base64(self, secret):
        before = self.text("xyz", 0, 5).encode()
        encoded = base64.b64encode(before + secret.encode() + b"tail").decode()
        middle = (len(before) + 3) * 4 // 3
        self.traces.append(encoded[middle : middle + 10])
        return encoded

    def value(self, depth=0):
        kind = self.random.choice(["string", "number"] if depth == 3 else ["string", "number", "list", "mapping"])
        if kind == "list":
            return [self.value(depth + 1) for _ in range(3)]
        if kind == "mapping":
            return {self.string(): self.value(depth + 1), "plain": self.value(depth + 1)}
        return self.string() if kind == "string" else self.random.choice(self.numbers)


PROPERTY_TASKS = """
  vars_files: [vault.yml]
  vars: {payloads: "{{ lookup('file', 'payloads.json') | from_json }}"}
  tasks:
    - debug: {msg: "{{ payloads }}"}
    - debug: {msg: "{{ item }}"}
      loop: "{{ payloads }}"
    - command: cat output.txt
      register: output
      until: output.attempts | default(1) > 1
      retries: 2
      delay: 0
      ignore_errors: true
    - copy: {src: output.txt, dest: copied.txt, mode: "0600"}
    - set_stats: {data: {all: "{{ payloads }}"}}
    - fail: {msg: "{{ output.stdout }}"}
"""


@pytest.mark.parametrize(("version", "seed"), [("2.9", 1), ("2.19", 2), ("newest", 3)])
def test_a_known_secret_anywhere_in_a_payload_is_stored_nowhere(machine, version, seed):
    ansible = Ansible(machine, version)
    planter = Planter(seed)
    machine.write(ansible.folder / "payloads.json", json.dumps([planter.value() for _ in range(60)]))
    machine.write(ansible.folder / "output.txt", "\n".join(planter.string() for _ in range(200)))

    vault = {"values": planter.secrets[:10], "numbers": planter.numbers}
    options = encrypt(ansible, {"vault.yml": json.dumps(vault)})
    env = {f"SERVICE_{index}_TOKEN": secret for index, secret in enumerate(planter.secrets[10:])}
    recorded = Recorded(ansible, PLAY + PROPERTY_TASKS, *options, "--diff", env=env, status=2)

    assert any(core in recorded.output for core in planter.cores)
    assert len(recorded.results()) == 6
    assert leaks(recorded.journal, *planter.traces) == []
    assert leaks(recorded.stored(), *planter.traces) == []

"""A git repository with a rolling deploy, whose hosts are folders on this machine."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

PLAYBOOK = """
- name: Roll out
  hosts: web
  gather_subset: [min]
  serial: 2
  any_errors_fatal: true
  tasks:
    - name: Leave the balancer
      lineinfile: {path: "{{ machines }}/lb-01/{{ inventory_hostname }}.state", line: out, regexp: ., create: true}
      delegate_to: lb-01
      when: drain is defined
    - name: Write the config
      template: {src: app.conf.j2, dest: "{{ machines }}/{{ inventory_hostname }}/app.conf"}
    - name: Make the folders
      file: {path: "{{ machines }}/{{ inventory_hostname }}/{{ item }}", state: directory}
      loop: [logs, cache]
    - name: Check health
      assert: {that: inventory_hostname != broken | default('')}
    - name: Warm the cache
      command: "true"
      when: warm is defined
- name: Migrate
  hosts: db
  gather_facts: false
  tasks:
    - name: Note the schema
      copy: {content: "{{ app_version }}", dest: "{{ machines }}/{{ inventory_hostname }}/schema"}
"""
INVENTORY = """
[web]
{web}
[db]
db-01
[balancers]
lb-01
[all:vars]
ansible_connection=local
ansible_pipelining=true
ansible_python_interpreter="{{{{ ansible_playbook_python }}}}"
machines={machines}
"""
WEB_HOSTS = ["web-01", "web-02", "web-03", "web-04"]
IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]


@dataclass
class Shop:
    folder: Path
    machines: Path
    env: dict

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *IDENTITY, *arguments], cwd=self.folder, env=self.env, capture_output=True, check=True
        )
        return done.stdout.decode().strip()

    def release(self, version):
        """Commits a new version, and returns the commit."""
        (self.folder / "group_vars/all.yml").write_text(f'app_version: "{version}"\n')
        self.git("add", ".")
        self.git("commit", "-m", f"Release {version}")
        return self.git("rev-parse", "HEAD")


def make_shop(ansible, web_hosts=WEB_HOSTS):
    """Makes the repository, in which `ansible` runs from then on."""
    machine = ansible.machine
    machines = machine.home / "machines"
    for host in [*web_hosts, "db-01", "lb-01"]:
        (machines / host).mkdir(parents=True)

    config = (ansible.folder / "ansible.cfg").read_text().replace("inventory = inventory.yml", "gather_timeout = 60")
    files = {
        "ansible.cfg": config + "[callback_playlog]\nrecord_vars = app_version\n",
        "site.yml": PLAYBOOK,
        "production.ini": INVENTORY.format(web="\n".join(web_hosts), machines=machines),
        "templates/app.conf.j2": "version = {{ app_version }}\nworkers = 4\n",
        "group_vars/all.yml": "",
        ".gitignore": ".playlog\n",
    }
    for name, content in files.items():
        machine.write(f"shop/{name}", content)

    shop = Shop(machine.home / "shop", machines, machine.env)
    ansible.folder = shop.folder
    shop.git("init")
    shop.git("remote", "add", "origin", "git@git.example.invalid:ops/shop.git")
    return shop

"""Each package, installed away from the checkout, does its part."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from support import ROOT, SAMPLES, missing
from support.environments import environment
from support.events import playbook_events

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]


def build_packages(folder):
    # The script would make its environment itself, but would fail rather than skip where there is no Python for it.
    environment("packaging")
    command = [ROOT / "packaging/build", "--debug"]
    settings = {"DIST": str(folder), "REPOSITORY_URL": "https://git.example.invalid/playlog"}
    # The debug binary is large, and at the usual level takes ten seconds to compress.
    settings["DPKG_DEB_COMPRESSOR_LEVEL"] = "1"
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def package(shared_folders):
    """A function that returns the one package whose name matches a glob."""
    folder = shared_folders.get("packages", build_packages)

    def find(pattern):
        [path] = folder.glob(pattern)
        return path

    return find


def call(machine, *command, env=None):
    env = machine.env | (env or {})
    done = subprocess.run(command, cwd=machine.home, env=env, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel_alone_records_and_imports(package, ansible, machine):
    call(machine, sys.executable, "-m", "venv", "venv")
    call(machine, "venv/bin/pip", "install", "--no-index", package(f"playlog-{VERSION}-py3-none-*.whl"))
    machine.binary = machine.home / "venv/bin/playlog"
    (machine.home / ".ansible/plugins/callback/playlog.py").unlink()
    machine.run("setup")
    run = ansible.record(machine.serve(), "quick.yml", status=2)
    assert run["recap_check"] == "matches"
    assert run["callback_version"] == VERSION
    assert machine.json("import", SAMPLES / "2.22-default-site.log")[0]["recap_check"] == "matches"


def test_the_collection_records_by_its_full_name(package, each_ansible, machine, daemon):
    (machine.home / ".ansible/plugins/callback/playlog.py").unlink()
    config = each_ansible.folder / "ansible.cfg"
    config.write_text(config.read_text().replace("= playlog", "= playlog.playlog.playlog"))
    archive = package(f"playlog-playlog-{VERSION}.tar.gz")
    call(machine, "ansible-galaxy", "collection", "install", archive, env=each_ansible.env)
    assert each_ansible.record(daemon, "quick.yml", status=2)["recap_check"] == "matches"
    machine.run("doctor", "--url", daemon.url, env=each_ansible.env | {"ANSIBLE_CONFIG": config})


def test_galaxys_importer_accepts_the_collection(package, machine):
    tools = environment("galaxy") / "bin"
    # The linter only warns, and would look for collections on the network.
    config = machine.write("importer.cfg", "[galaxy-importer]\nrun_ansible_lint = False\ncheck_changelog = False\n")
    env = {"PATH": f"{tools}:{machine.env['PATH']}", "GALAXY_IMPORTER_CONFIG": str(config)}
    archive = package(f"playlog-playlog-{VERSION}.tar.gz")
    call(machine, tools / "python", "-m", "galaxy_importer.main", archive, env=env)
    contents = json.loads((machine.home / "importer_result.json").read_text())["contents"]
    assert {(content["content_type"], content["name"]) for content in contents} == {
        ("role", "daemon"),
        ("action", "ara_label"),
        ("action", "ara_record"),
        ("callback", "playlog"),
    }


def test_the_debian_package_starts_on_its_own_configuration(package, machine):
    if not shutil.which("dpkg-deb"):
        missing("there is no dpkg-deb on PATH")
    call(machine, "dpkg-deb", "--extract", package(f"playlog_{VERSION}_*.deb"), "root")
    root = machine.home / "root"
    assert (root / "usr/share/man/man1/playlog-import.1.gz").exists()
    assert "import" in (root / "usr/share/bash-completion/completions/playlog").read_text()
    unit = (root / "lib/systemd/system/playlog.service").read_text()
    program, config = re.search(r"ExecStart=/(\S+) serve --config /(\S+)", unit).groups()
    machine.binary = root / program
    assert machine.serve("--config", root / config, "--db", "history.db").list("/runs") == []
    # The settings that are commented out are known ones too.
    (root / config).write_text(re.sub(r"^#(?=\S)", "", (root / config).read_text(), flags=re.M))
    machine.run("prune", "--dry-run", "--config", root / config, "--db", "history.db")


@pytest.mark.parametrize("example", ["alerts.yml", "dashboard.json"])
def test_the_monitoring_examples_use_metrics_that_exist(daemon, example):
    daemon.add(playbook_events({"Ping": {"web1": "failed"}}, name="nightly"))
    text = (ROOT / "packaging/monitoring" / example).read_text()
    used = set(re.findall(r"playlog_\w+", text))
    served = set(re.findall(r"^\w+", daemon.metrics(), re.M))
    assert used
    assert used <= served

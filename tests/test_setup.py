"""`playlog setup --write` enables the callback, and changes nothing else in an ansible.cfg."""

import difflib
import subprocess

import pytest

from support.controller import recorded_uuids

ENABLED = "callbacks_enabled = playlog\n"
# Each case has the text of an ansible.cfg before the command, and after it.
EDITS = {
    "empty": ("", f"[defaults]\n{ENABLED}"),
    "no section": ("[ssh_connection]\nretries = 2", f"[ssh_connection]\nretries = 2\n\n[defaults]\n{ENABLED}"),
    "comments": ("# ours\n[defaults] ; main\n#callbacks_enabled = timer\n", f"# ours\n[defaults] ; main\n{ENABLED}#callbacks_enabled = timer\n"),
    "others": ("[defaults]\ncallbacks_enabled: timer,mail ; why\n", "[defaults]\ncallbacks_enabled: timer,mail, playlog ; why\n"),
    "no value": ("[defaults]\ncallbacks_enabled =\nforks = 9\n", f"[defaults]\n{ENABLED}forks = 9\n"),
    "several lines": ("[defaults]\nCallbacks_Enabled = timer,\n  mail\nforks = 9\n", "[defaults]\nCallbacks_Enabled = timer,\n  mail, playlog\nforks = 9\n"),
    "quoted": ('[defaults]\ncallbacks_enabled = "timer"\n', '[defaults]\ncallbacks_enabled = "timer", playlog\n'),
    "indented": ("[defaults]\n  forks = 9\n", f"[defaults]\n  {ENABLED}  forks = 9\n"),
    "windows": ("[defaults]\r\nforks = 9\r\n", "[defaults]\r\ncallbacks_enabled = playlog\r\nforks = 9\r\n"),
    "old name": ("[defaults]\ncallback_whitelist = timer\n", f"[defaults]\n{ENABLED}callback_whitelist = timer\n"),
    "own folders": ("[defaults]\ncallback_plugins = ./own\n", f"[defaults]\n{ENABLED}callback_plugins = ./own:~/.ansible/plugins/callback\n"),
    "collection": ("[defaults]\ncallbacks_enabled = playlog.playlog.playlog\n",) * 2,
}  # fmt: skip


@pytest.mark.parametrize(("before", "after"), EDITS.values(), ids=EDITS)
def test_writing_adds_the_callback_once_and_keeps_the_rest(machine, before, after):
    config = machine.write("ansible.cfg", before)
    for _ in range(2):
        machine.run("setup", "--write")
        assert config.read_bytes().decode() == after


def test_without_the_flag_the_file_is_not_touched(machine):
    config = machine.write("ansible.cfg", "[defaults]\n")
    assert ENABLED in machine.run("setup").stdout
    assert config.read_text() == "[defaults]\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"forks = 9\n", "line 1 is not a [section]"),
        (b"[defaults]\nforks\n", "line 2 is not a [section]"),
        (b"[defaults]\nforks = 9\nForks = 3\n", "line 3 repeats Forks"),
        (b"[defaults]\n# caf\xe9\n", "not UTF-8"),
        (b"# ours\r[defaults]\r", "line ends"),
        ("\ufeff[defaults]\n".encode(), "byte order mark"),
        ("[defaults]\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone_and_the_cause_named(machine, content, cause):
    config = machine.write("ansible.cfg", content)
    refused = machine.run("setup", "--write", status=1)
    assert cause in refused.stderr
    assert ENABLED in refused.stdout
    assert config.read_bytes() == content


def test_a_link_and_the_mode_are_kept(machine):
    target = machine.write("shared/settings.cfg", "[defaults]\n")
    target.chmod(0o640)
    (machine.home / "ansible.cfg").symlink_to(target)
    machine.run("setup", "--write")
    assert (machine.home / "ansible.cfg").is_symlink()
    assert target.read_text() == f"[defaults]\n{ENABLED}"
    assert target.stat().st_mode & 0o777 == 0o640


def test_ansible_records_with_what_was_written_and_reads_the_rest_as_before(ansible, machine, daemon):
    def settings():
        command = [ansible.bin / "ansible-config", "dump", "--only-changed"]
        env = machine.env | ansible.env
        done = subprocess.run(command, cwd=ansible.folder, env=env, input="", capture_output=True, text=True)
        return done.stdout.splitlines()

    (machine.home / ".ansible/plugins/callback/playlog.py").unlink()
    config = ansible.folder / "ansible.cfg"
    config.write_text(
        "[defaults]\n inventory = inventory.yml ; all\n callback_plugins = ./own\n callbacks_enabled = tree\n"
    )
    before = settings()
    machine.run("setup", "--url", daemon.url, "--write", config)
    changed = [line[2:].partition("(")[0] for line in difflib.ndiff(before, settings()) if line.startswith("+")]
    assert changed == ["CALLBACKS_ENABLED", "DEFAULT_CALLBACK_PLUGIN_PATH"]
    (uuid,) = recorded_uuids(ansible.run(None, "quick.yml", status=2))
    assert daemon.get(f"/runs/{uuid}")["recap_check"] == "matches"


def test_the_setting_gets_the_name_that_this_ansible_reads(each_ansible, machine, daemon):
    config = machine.write("deploy/ansible.cfg", "[defaults]\ninventory = inventory.yml\n")
    machine.run("setup", "--write", config, env=each_ansible.env)
    assert each_ansible.record(daemon, "quick.yml", status=2)["recap_check"] == "matches"


def test_a_new_file_goes_where_ansible_will_read_it(machine):
    machine.home.chmod(0o777)
    machine.run("setup", "--write")
    assert [path.name for path in machine.home.glob("*.cfg")] == [".ansible.cfg"]

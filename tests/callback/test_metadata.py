"""A run's start describes where and how it ran, without the secrets of its command line."""

import os
import subprocess

import pytest

from playlog_callback.git import git_metadata
from playlog_callback.launcher import ci_url
from playlog_callback.metadata import (
    describe_inventory,
    record_run_start,
    recordable_arguments,
)

from .fakes import fake_playbook


def test_the_start_names_the_journal_its_daemon_and_its_owner(run, recorded):
    record_run_start(run, fake_playbook())
    [start] = recorded("run_start")
    assert start["uuid"] == run.writer.journal.path.stem
    assert start["url"] == run.command.options.url
    assert start["owner"]["pid"] == os.getpid()


def test_only_known_arguments_are_recorded():
    arguments = {"forks": 5, "extra_vars": ("a=planted",), "module_args": "", "added_later": "planted"}
    assert recordable_arguments(arguments) == {"forks": 5, "extra_vars": "(withheld)"}


@pytest.mark.parametrize(
    ("sources", "description"),
    [(None, None), ([","], None), ("/srv/hosts", "/srv/hosts"), (["a,b,", "/srv/x/../hosts"], "a,b,/srv/hosts")],
)
def test_an_inventory_is_paths_and_lists_of_hosts(sources, description):
    assert describe_inventory(sources) == description


def test_the_ci_url_comes_from_the_first_system_whose_variables_are_all_set():
    environment = {"GITHUB_SERVER_URL": "https://git.example", "GITHUB_RUN_ID": "7", "CI_JOB_URL": ""}
    assert ci_url(environment) is None
    assert ci_url(environment | {"BUILD_URL": "https://ci.example/1"}) == "https://ci.example/1"
    assert ci_url(environment | {"GITHUB_REPOSITORY": "ops/site"}) == "https://git.example/ops/site/actions/runs/7"


def test_a_checkout_is_described_without_its_credentials(tmp_path):
    def git(*arguments):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    git("init", "--initial-branch", "trunk")
    git("commit", "--allow-empty", "--message", "Start")
    git("remote", "add", "origin", "https://deploy:hunter2@example.org/site.git")
    assert git_metadata(tmp_path / "playbooks") == {
        "repository": str(tmp_path),
        "git_remote": "https://example.org/site.git",
        "git_commit": git("rev-parse", "HEAD"),
        "git_branch": "trunk",
        "git_dirty": False,
    }

    git("checkout", "--quiet", "--detach")
    (tmp_path / "new.yml").touch()
    assert git_metadata(tmp_path)["git_branch"] is None
    assert git_metadata(tmp_path)["git_dirty"] is True


def test_a_checkout_without_git_installed_has_only_its_path(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path))
    known = {name: value for name, value in git_metadata(tmp_path).items() if value is not None}
    assert known == {"repository": str(tmp_path)}

"""What a CI system or AWX says of the code that it runs: its commit, its branch and its merge request.

git cannot tell these, because a CI checkout is on no branch and AWX's copy of a project has no `.git`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .events import Json
from .launcher import awx_variable
from .options import without_credentials

# Captures "12" from "refs/pull/12/merge".
PULL_REQUEST_REF = re.compile(r"refs/pull/(\d+)/")
# Matches what Jenkins's git plugin puts before a branch's name, as in "origin/main".
REMOTE_PREFIX = re.compile(r"^(refs/remotes/|remotes/)?origin/")


@dataclass
class Revision:
    commit: str | None = None
    # This is None for a tag.
    branch: str | None = None
    change_url: str | None = None


def job_revision(environment: Mapping[str, str], extra_vars: Mapping[str, Any]) -> Revision:
    """Several systems use the same names with different meanings, so each one's variables count only under it."""
    variables = {name: value for name, value in environment.items() if value}
    if "GITLAB_CI" in variables:
        return gitlab_revision(variables)
    if "GITHUB_ACTIONS" in variables:
        return github_revision(variables)
    if "TF_BUILD" in variables:
        return azure_revision(variables)
    if "JENKINS_URL" in variables or "JENKINS_HOME" in variables:
        return jenkins_revision(variables)
    if "AWX_HOST" in variables:
        return awx_revision(variables, extra_vars)
    return Revision()


def with_job_revision(git: Json, job: Revision) -> Json:
    """Adds what the job says to what git said. A checkout of another commit is not on the job's branch."""
    commit = git.get("git_commit") or job.commit
    is_jobs_checkout = job.commit in (None, commit)
    branch = git.get("git_branch") or (job.branch if is_jobs_checkout else None)
    return {**git, "git_commit": commit, "git_branch": branch}


def gitlab_revision(variables: Mapping[str, str]) -> Revision:
    branch = variables.get("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME") or variables.get("CI_COMMIT_BRANCH")
    project_url = variables.get("CI_MERGE_REQUEST_PROJECT_URL")
    change_url = address_of(project_url, "-/merge_requests", variables.get("CI_MERGE_REQUEST_IID"))
    return Revision(variables.get("CI_COMMIT_SHA"), branch, change_url)


def github_revision(variables: Mapping[str, str]) -> Revision:
    """Forgejo and Gitea set the same variables."""
    ref = variables.get("GITHUB_REF", "")
    revision = Revision(variables.get("GITHUB_SHA"), variables.get("GITHUB_HEAD_REF") or branch_of_ref(ref))

    pull_request = PULL_REQUEST_REF.match(ref)
    if pull_request and "GITHUB_SERVER_URL" in variables and "GITHUB_REPOSITORY" in variables:
        is_forgejo = "FORGEJO_SERVER_URL" in variables or "GITEA_ACTIONS" in variables
        repository_url = f"{variables['GITHUB_SERVER_URL']}/{variables['GITHUB_REPOSITORY']}"
        revision.change_url = address_of(repository_url, "pulls" if is_forgejo else "pull", pull_request[1])
    return revision


def azure_revision(variables: Mapping[str, str]) -> Revision:
    ref = variables.get("SYSTEM_PULLREQUEST_SOURCEBRANCH") or variables.get("BUILD_SOURCEBRANCH", "")
    revision = Revision(variables.get("BUILD_SOURCEVERSION"), branch_of_ref(ref))

    repository_url = variables.get("BUILD_REPOSITORY_URI")
    provider = variables.get("BUILD_REPOSITORY_PROVIDER", "")
    if provider == "TfsGit":
        number = variables.get("SYSTEM_PULLREQUEST_PULLREQUESTID")
        revision.change_url = address_of(repository_url, "pullrequest", number)
    elif provider.startswith("GitHub"):
        number = variables.get("SYSTEM_PULLREQUEST_PULLREQUESTNUMBER")
        revision.change_url = address_of(repository_url, "pull", number)
    return revision


def jenkins_revision(variables: Mapping[str, str]) -> Revision:
    # For a pull request or a tag, BRANCH_NAME and GIT_BRANCH hold a name such as `PR-12` or the tag's.
    if "CHANGE_ID" in variables or "TAG_NAME" in variables:
        branch = variables.get("CHANGE_BRANCH")
    else:
        branch = variables.get("BRANCH_NAME") or branch_of_ref(REMOTE_PREFIX.sub("", variables.get("GIT_BRANCH", "")))
    return Revision(variables.get("GIT_COMMIT"), branch, variables.get("CHANGE_URL"))


def awx_revision(variables: Mapping[str, str], extra_vars: Mapping[str, Any]) -> Revision:
    project_branch = awx_variable(extra_vars, "project_scm_branch")
    branch = awx_variable(extra_vars, "job_scm_branch") or project_branch
    # The revision is the project's, and says nothing of a job that asked for another branch.
    commit = variables.get("PROJECT_REVISION") if branch == project_branch else None
    return Revision(commit, branch)


def branch_of_ref(ref: str) -> str | None:
    """Gives `main` for `refs/heads/main` and for `main`, and None for a ref of another kind, such as a tag."""
    if ref.startswith("refs/heads/"):
        return ref[len("refs/heads/") :]
    return None if ref.startswith("refs/") else ref or None


def address_of(repository_url: str | None, section: str, number: str | None) -> str | None:
    if repository_url is None or number is None:
        return None
    repository_page = re.sub(r"(\.git)?/*$", "", without_credentials(repository_url))
    return f"{repository_page}/{section}/{number}"

"""Each CI system's variables, as its documentation gives them, lead to the branch and the merge request."""

import pytest

from playlog_callback.revision import Revision, job_revision, with_job_revision

SITE = "https://code.example.invalid/ops/site"
GITLAB = {"GITLAB_CI": "true", "CI_COMMIT_SHA": "abc"}
GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_SHA": "abc", "GITHUB_SERVER_URL": "https://code.example.invalid", "GITHUB_REPOSITORY": "ops/site", "GITHUB_HEAD_REF": ""}  # fmt: skip
AZURE = {"TF_BUILD": "True", "BUILD_SOURCEVERSION": "abc", "BUILD_REPOSITORY_PROVIDER": "TfsGit", "BUILD_REPOSITORY_URI": SITE.replace("//", "//ops@")}  # fmt: skip
AZURE_PULL = AZURE | {"BUILD_SOURCEBRANCH": "refs/pull/12/merge", "SYSTEM_PULLREQUEST_PULLREQUESTID": "12"}
JENKINS = {"JENKINS_URL": "https://ci.example.invalid/", "GIT_COMMIT": "abc"}

# Each case has the variables, the branch and the address of the merge request.
CASES = {
    "gitlab branch": (GITLAB | {"CI_COMMIT_BRANCH": "fix/a"}, "fix/a", None),
    "gitlab tag": (GITLAB | {"CI_COMMIT_TAG": "v1", "CI_COMMIT_REF_NAME": "v1"}, None, None),
    "gitlab request": (GITLAB | {"CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "fix/a", "CI_MERGE_REQUEST_PROJECT_URL": SITE, "CI_MERGE_REQUEST_IID": "12"}, "fix/a", f"{SITE}/-/merge_requests/12"),
    "github branch": (GITHUB | {"GITHUB_REF": "refs/heads/fix/a"}, "fix/a", None),
    "github tag": (GITHUB | {"GITHUB_REF": "refs/tags/v1"}, None, None),
    "github request": (GITHUB | {"GITHUB_REF": "refs/pull/12/merge", "GITHUB_HEAD_REF": "fix/a"}, "fix/a", f"{SITE}/pull/12"),
    "forgejo request": (GITHUB | {"GITEA_ACTIONS": "true", "GITHUB_REF": "refs/pull/12/head", "GITHUB_HEAD_REF": "fix/a"}, "fix/a", f"{SITE}/pulls/12"),
    "azure branch": (AZURE | {"BUILD_SOURCEBRANCH": "refs/heads/fix/a", "BUILD_SOURCEBRANCHNAME": "a"}, "fix/a", None),
    "azure tag": (AZURE | {"BUILD_SOURCEBRANCH": "refs/tags/v1"}, None, None),
    "azure request": (AZURE_PULL | {"SYSTEM_PULLREQUEST_SOURCEBRANCH": "refs/heads/fix/a"}, "fix/a", f"{SITE}/pullrequest/12"),
    "azure request on github": (AZURE_PULL | {"BUILD_REPOSITORY_PROVIDER": "GitHub", "BUILD_REPOSITORY_URI": f"{SITE}.git", "SYSTEM_PULLREQUEST_PULLREQUESTNUMBER": "3", "SYSTEM_PULLREQUEST_SOURCEBRANCH": "fix/a"}, "fix/a", f"{SITE}/pull/3"),
    "jenkins branch": (JENKINS | {"BRANCH_NAME": "fix/a"}, "fix/a", None),
    "jenkins freestyle": (JENKINS | {"GIT_BRANCH": "origin/fix/a"}, "fix/a", None),
    "jenkins tag": (JENKINS | {"BRANCH_NAME": "v1", "TAG_NAME": "v1"}, None, None),
    "jenkins request": (JENKINS | {"BRANCH_NAME": "PR-12", "CHANGE_ID": "12", "CHANGE_BRANCH": "fix/a", "CHANGE_URL": f"{SITE}/pull/12"}, "fix/a", f"{SITE}/pull/12"),
}  # fmt: skip


@pytest.mark.parametrize(("variables", "branch", "change_url"), CASES.values(), ids=CASES)
def test_a_job_has_its_commit_branch_and_merge_request(variables, branch, change_url):
    assert job_revision(variables, {}) == Revision("abc", branch, change_url)


def test_the_same_names_mean_nothing_outside_their_system():
    assert job_revision({"BRANCH_NAME": "a", "CI_COMMIT_BRANCH": "a", "GIT_COMMIT": "abc"}, {}) == Revision()


def test_an_awx_job_on_another_branch_is_not_at_the_projects_revision():
    variables = {"AWX_HOST": "https://awx.example.invalid", "PROJECT_REVISION": "abc"}
    project = {"awx_project_scm_branch": "main"}
    assert job_revision(variables, project) == Revision("abc", "main")
    assert job_revision(variables, project | {"awx_job_scm_branch": "fix"}) == Revision(None, "fix")


@pytest.mark.parametrize(
    ("git", "commit", "branch"),
    [
        ({}, "abc", "fix"),
        ({"git_commit": "abc", "git_branch": None}, "abc", "fix"),
        ({"git_commit": "abc", "git_branch": "own"}, "abc", "own"),
        ({"git_commit": "def", "git_branch": None}, "def", None),
    ],
)
def test_git_is_believed_before_the_job(git, commit, branch):
    assert with_job_revision(git, Revision("abc", "fix")) == {"git_commit": commit, "git_branch": branch}

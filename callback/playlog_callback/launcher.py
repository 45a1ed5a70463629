"""Finds out what launched the run: a CI job or AWX, for which environment and on whose behalf."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from .events import Json
from .options import Options

# Each CI system gives the address of its job in these environment variables.
CI_URL_TEMPLATES = (
    # Forgejo sets GitHub's variables too, but its addresses have the run's number and not its id.
    "{FORGEJO_SERVER_URL}/{FORGEJO_REPOSITORY}/actions/runs/{FORGEJO_RUN_NUMBER}",
    "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}",  # GitHub Actions
    "{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECTID}/_build/results?buildId={BUILD_BUILDID}",  # Azure Pipelines
    "{CI_JOB_URL}",  # GitLab
    "{BUILD_URL}",  # Jenkins
    "{BUILDKITE_BUILD_URL}",  # Buildkite
    "{CIRCLE_BUILD_URL}",  # CircleCI
    "{CI_PIPELINE_URL}",  # Woodpecker
    "{DRONE_BUILD_LINK}",  # Drone
    "{AWX_HOST}/#/jobs/playbook/{JOB_ID}",  # AWX
)
CI_ENVIRONMENT_VARIABLES = (
    "CI_ENVIRONMENT_NAME",  # GitLab
    "BITBUCKET_DEPLOYMENT_ENVIRONMENT",  # Bitbucket
    "CI_PIPELINE_DEPLOY_TARGET",  # Woodpecker
    "DRONE_DEPLOY_TO",  # Drone
)
CI_ACTOR_VARIABLES = (
    "GITLAB_USER_LOGIN",  # GitLab
    "GITHUB_TRIGGERING_ACTOR",  # GitHub Actions, where a second attempt may be someone else's
    "GITHUB_ACTOR",
    "BUILD_REQUESTEDFOR",  # Azure Pipelines
    "BUILD_USER_ID",  # Jenkins
    "BUILDKITE_BUILD_CREATOR",  # Buildkite
    "CIRCLE_USERNAME",  # CircleCI
)


def launch_metadata(options: Options, environment: Mapping[str, str], extra_vars: Mapping[str, Any]) -> Json:
    """The fields of `run_start` that say where the run comes from. What is not known is None."""
    job_template_id = awx_variable(extra_vars, "job_template_id")
    job_template = awx_variable(extra_vars, "job_template_name")
    is_awx_job = bool(job_template_id or job_template)
    actor = options.actor or first_set(environment, CI_ACTOR_VARIABLES) or awx_variable(extra_vars, "user_name")
    return {
        "ci_url": ci_url(environment),
        "environment": options.environment or ci_environment(environment) or awx_inventory(environment, extra_vars),
        "actor": actor or environment.get("SUDO_USER") or None,
        "job_template": job_template,
        "job_template_id": job_template_id,
        "awx_url": environment.get("AWX_HOST") if is_awx_job else None,
    }


def ci_url(environment: Mapping[str, str]) -> str | None:
    """The address of the CI job, from the first template whose variables are all set and not empty."""
    variables = {name: value for name, value in environment.items() if value}
    # An older runner of Forgejo's has only GitHub's variables, and says that it is Gitea's.
    if "GITEA_ACTIONS" in variables and "GITHUB_RUN_NUMBER" in variables:
        variables["GITHUB_RUN_ID"] = variables["GITHUB_RUN_NUMBER"]
    for template in CI_URL_TEMPLATES:
        with contextlib.suppress(KeyError):
            return template.format_map(variables)
    return None


def ci_environment(environment: Mapping[str, str]) -> str | None:
    # Azure Pipelines' variable has so plain a name that it counts only there.
    if environment.get("TF_BUILD"):
        return environment.get("ENVIRONMENT_NAME") or None
    return first_set(environment, CI_ENVIRONMENT_VARIABLES)


def awx_inventory(environment: Mapping[str, str], extra_vars: Mapping[str, Any]) -> str | None:
    """Every job's inventory has the same path, so the inventory's name stands for the environment."""
    name = awx_variable(extra_vars, "inventory_name")
    if name is None and environment.get("AWX_HOST") and environment.get("INVENTORY_ID"):
        return f"inventory {environment['INVENTORY_ID']}"
    return name


def awx_variable(extra_vars: Mapping[str, Any], name: str) -> str | None:
    """AWX describes a job in extra vars, whose prefix was once `tower_`."""
    for prefix in ("awx_", "tower_"):
        value = extra_vars.get(prefix + name)
        if isinstance(value, (str, int)) and value != "":
            return str(value)
    return None


def first_set(environment: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    return next((environment[name] for name in names if environment.get(name)), None)

"""The requests that the parts time.

Each placeholder is filled anew for every request. `{fleet}` is a run of 100,000 results, and `{previous_run}` is the
run before `{run}` in its series.
"""

from typing import NamedTuple


class RequestGroup(NamedTuple):
    name: str
    paths: list[str]


class EquivalentPaths(NamedTuple):
    playlog: str
    ara: str


LISTS = """
    runs runs?status=failed runs?host={host} runs?playbook={playbook} runs?label=prod runs?label=nowhere
    runs?user=nobody runs?until={day}

    runs/{run}/plays runs/{run}/tasks runs/{run}/hosts runs/{run}/results runs/{run}/results/1 runs/{run}/failures

    runs/{fleet}/results runs/{fleet}/results?status=failed runs/{fleet}/results?status=changed
    runs/{fleet}/results?host={fleet_host} runs/{fleet}/tasks runs/{fleet}/hosts

    results results?status=failed results?status=unreachable results?status=changed&since={day} results?until={day}
    results?host={host} results?host={host}&status=failed results?host=nowhere results?host=nowhere-*
    results?task={task} results?task={task}&host={host} results?task=*nowhere* results?role=nginx results?action=copy

    tasks tasks?task={task} tasks?status=failed

    hosts hosts?status=failed hosts?host=redis-* hosts/{host} hosts/{host}/runs hosts/{host}/changes
"""
SEARCHES = """
    results?q=ready results?q=nginx results?q=nowhere results?q=rel* results?q=%22no+such+file%22 results?q=/run/app
    results?q=ready&host={host} results?q=file&status=failed results?q={number} runs?q=nowhere
"""
PAGES = """
    / /?status=failed /hosts /hosts/{host} /tasks?task={task} /search?q=ready
    /runs/{run} /runs/{run}/results /runs/{run}/results/{result}
    /runs/{fleet} /runs/{fleet}/results /runs/{fleet}/grid /runs/{fleet}/console /runs/{fleet}/results/50000
"""
REPORTS = """
    /api/v1/insights/drift /api/v1/insights/flaky /api/v1/insights/slow /insights
    /api/v1/runs/{run}/diff?against={previous_run} /api/v1/runs/{fleet}/diff
"""

TEAM_LISTS = """
    runs runs/last runs?status=failed runs?host={host} runs?label=nowhere runs?playbook={playbook}
    results results?status=failed results?host={host} results?task={task} results?q=ready results?q=nowhere
    tasks hosts hosts?status=failed hosts/{host} hosts/{host}/runs failures audit insights/drift
"""
TEAM_PATHS = ["/", "/metrics", *(f"/api/v1/{path}" for path in TEAM_LISTS.split())]

LARGE_HISTORY_GROUPS = [
    RequestGroup("API lists", [f"/api/v1/{path}" for path in LISTS.split()]),
    RequestGroup("Search", [f"/api/v1/{path}" for path in SEARCHES.split()]),
    RequestGroup("Pages", PAGES.split()),
    RequestGroup("Insights and comparison", REPORTS.split()),
]

FLEET_QUESTIONS = """
    failures failures?host={host} changes changes?host={host} changes?host={host}&subject=/etc/app/app.conf
    changes?subject=/etc/app/* pending pending?host={host} pending/groups hosts/{host} hosts/{host}/facts/history
    rollout overdue?playbook=site.yml&within=2d runs/last/unfinished
"""
FLEET_HOSTS = "hosts hosts?status=failed hosts?status=skipped hosts?failing=true hosts?group={rack}"
FLEET_FACTS = "facts/distribution hosts?fact=distribution%3Dnowhere"
FLEET_PAGES = "/ /failures /changes /pending /series /hosts /hosts/{host} /runs/last /metrics"
FLEET_GROUPS = [
    RequestGroup("Failures, changes, facts and rollout", [f"/api/v1/{path}" for path in FLEET_QUESTIONS.split()]),
    RequestGroup("Lists of hosts", [f"/api/v1/{path}" for path in FLEET_HOSTS.split()]),
    RequestGroup("All hosts by a fact", [f"/api/v1/{path}" for path in FLEET_FACTS.split()]),
    RequestGroup("Pages and metrics", FLEET_PAGES.split()),
]
INSIGHT_PATHS = ["/api/v1/insights/drift", "/api/v1/insights/flaky", "/api/v1/insights/slow", "/insights"]

LONG_RUN_PATHS = """
    /api/v1/runs/2/diff /api/v1/runs/2/failures /api/v1/runs/2/plays /api/v1/runs/2/retry /api/v1/runs/2/check
    /api/v1/runs/2/export?format=junit /api/v1/runs/2/export?format=html /api/v1/runs/2/export?format=markdown
    /api/v1/insights/slow /runs/2 /runs/2/diff /runs/2/grid /runs/2/tasks /runs/2/console /insights
""".split()

PULL_LISTS = """
    runs runs?status=failed runs?status=aborted runs?host={host} runs?controller={host} runs?user=nobody
    runs?label=nowhere results results?status=failed results?status=unreachable results?host={host}
    results?since=1h results?task=Step+7 results?q=space results?q=nowhere
    tasks hosts hosts?status=failed hosts?failing=true
    hosts/{host} hosts/{host}/runs failures changes changes?host={host}&subject=/etc/app/app.conf
    pending rollout
"""
PULL_PATHS = ["/", "/hosts", "/failures", "/series", "/metrics", *(f"/api/v1/{path}" for path in PULL_LISTS.split())]

BESIDE_ARA_GROUPS = {
    "API lists": [
        EquivalentPaths("/api/v1/runs", "/api/v1/playbooks"),
        EquivalentPaths("/api/v1/results", "/api/v1/results"),
        EquivalentPaths("/api/v1/results?status=failed", "/api/v1/results?status=failed"),
        EquivalentPaths("/api/v1/results?host={host}", "/api/v1/results?host_name={host}"),
        EquivalentPaths("/api/v1/results?task={task}", "/api/v1/results?task_name={task}"),
        EquivalentPaths("/api/v1/runs/{run}/results", "/api/v1/results?playbook={run}"),
        EquivalentPaths("/api/v1/tasks", "/api/v1/tasks"),
        EquivalentPaths("/api/v1/hosts", "/api/v1/latesthosts"),
    ],
    "Pages": [
        EquivalentPaths("/", "/"),
        EquivalentPaths("/runs/{run}", "/playbooks/{run}.html"),
        EquivalentPaths("/hosts", "/hosts"),
        EquivalentPaths("/tasks", "/tasks"),
    ],
}

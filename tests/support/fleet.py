"""A small history of two repositories, in two environments, with partial runs. It is sent as events."""

from datetime import UTC, datetime, timedelta

from .events import playbook_events

DIFF = (
    "--- before: /etc/app.sql\n+++ after: /etc/app.sql\n@@ -1,2 +1,2 @@\n--- old comment\n+-- new comment\n select 1;\n"
)


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT%H:%M:%SZ")


def gathered(kernel):
    facts = {"ansible_kernel": kernel, "ansible_distribution": "Debian"}
    return {"status": "ok", "facts": True, "payload": {"ansible_facts": facts}}


def deploy_events(days, hosts, version, broken=(), not_started=(), **metadata):
    """A deploy that writes one file. If a host is broken, it halts, and the others are interrupted."""
    written = {"status": "changed", "payload": {"dest": "/etc/app.sql"}, "diff": DIFF}
    failed = {"status": "failed", "payload": {"msg": "port 8080 is in use"}}
    tasks = {
        "Gathering Facts": {host: gathered(f"6.{version}") for host in hosts},
        "app/configure : Write the schema": dict.fromkeys(hosts, written),
        "app/configure : Check health": {host: failed if host in broken else "ok" for host in hosts},
    }
    defaults = {
        "playbook": "/srv/shop/site.yml",
        "repository": "/srv/shop",
        "working_directory": "/srv/shop",
        "git_remote": "git.example.invalid/shop",
        "git_commit": f"{version}" * 40,
        "inventory": "/srv/shop/hosts.ini",
        "environment": "production",
        "actor": "release-bot",
        "labels": ["web", "nightly"],
        "check_mode": False,
    }
    start, play, *rest, end = playbook_events(tasks, days_ago(days), **defaults | metadata)
    host_sets = [{"names": [*hosts, *not_started], "groups": ["web"]}, {"names": not_started, "outcome": "not_started"}]
    if broken:
        host_sets.append({"names": [host for host in hosts if host not in broken], "outcome": "interrupted"})
    selection = {"type": "selection", "host_sets": host_sets, "is_final": True}
    return [start, play, selection, *rest, end | {"at": days_ago(days - version / 2000)}]


def add_fleet(api, host_count=4):
    """Returns the runs by name."""
    hosts = [f"web-{number:02}.example.invalid" for number in range(1, host_count + 1)]
    half = host_count // 2
    blog = {"playbook": "/srv/blog/site.yml", "repository": "/srv/blog", "git_remote": "git.example.invalid/blog"}
    runs = {
        "first": deploy_events(6, hosts, 1),
        "blog": deploy_events(5, ["blog-01"], 1, **blog, labels=["web"]),
        "staging": deploy_events(4, ["stage-01"], 2, broken=["stage-01"], environment="staging"),
        "limited": deploy_events(3, hosts[:1], 2, host_limit=hosts[0]),
        "halted": deploy_events(2, hosts[:half], 3, broken=hosts[: half // 2], not_started=hosts[half:]),
        "dry": deploy_events(1, hosts, 3, check_mode=True),
    }
    return {name: api.add(events) for name, events in runs.items()}

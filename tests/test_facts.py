"""Hosts by their facts and groups, a host's history of facts, and what storing them costs."""

import random

from support.events import playbook_events

EVERYTHING = {"gather_subset": ["all"], "module_setup": True}


def gather(api, day, facts_by_host, groups=None, **metadata):
    results = {
        host: {"status": "ok", "facts": True, "payload": {"ansible_facts": facts}}
        for host, facts in facts_by_host.items()
    }
    events = playbook_events({"Gather": results}, f"2024-05-{day:02}T09:00:00Z", **metadata)
    if groups is not None:
        events.insert(2, {"type": "selection", "host_sets": [{"names": list(facts_by_host), "groups": groups}]})
    return api.add(events)


def names(api, **query):
    return [host["name"] for host in api.list("/hosts", **query)]


def counts(api, key, **query):
    return [(row["value"], row["hosts"]) for row in api.list(f"/facts/{key}", **query)]


def test_hosts_are_found_and_counted_by_their_latest_facts(machine, api, db):
    def linux(kernel, address):
        network = {"ansible_default_ipv4": {"address": address}, "ansible_all_ipv4_addresses": [address]}
        return (
            EVERYTHING | network | {"ansible_kernel": kernel, "ansible_fips": False, "ansible_memfree_mb": len(address)}
        )

    gather(
        api, 1, {"web1": linux("5.10", "10.0.0.1"), "web2": linux("6.1.0", "10.0.0.22")}, ["web"], environment="prod"
    )
    gather(api, 1, {"db1": linux("6.1.0", "192.0.2.1")}, ["db"], environment="prod")
    gather(api, 2, {"web1": {"ansible_kernel": "6.1.5"}}, environment="prod")
    gather(api, 3, {"web2": linux("6.8", "10.9.0.2")}, ["web"], environment="staging")
    api.add(playbook_events({"Ping": {"bare": "ok"}}))

    assert names(api, fact="ansible_kernel=6.1*", group="web", environment="prod") == ["web1", "web2"]
    assert names(api, fact="ansible_kernel=6.1*", limit=1) == ["db1", "web1"]
    assert names(api, fact=["kernel=6.8", "kernel=6.1.5", "fips=False"]) == ["web1", "web2"]
    assert names(api, fact="all_ipv4_addresses=192.*") == names(api, fact="default_ipv4.address=192.0.2.1") == ["db1"]
    assert counts(api, "ansible_kernel", environment="prod") == [("6.1.0", ["db1", "web2"]), ("6.1.5", ["web1"])]
    assert counts(api, "memfree_mb", group="web") == [(8, ["web1", "web2"])]

    assert "No run has gathered kernel from 1 host: bare." in machine.run("facts", "kernel", "--db", db).stderr
    assert "groups of 1 host: bare" in machine.run("hosts", "--group", "web", "--db", db).stderr
    assert [caveat["reason"] for caveat in api.get("/facts/typo")["caveats"]] == ["absent", "no_facts"]
    assert "KEY=PATTERN" in machine.run("hosts", "--fact", "kernel", "--db", db, status=2).stderr


def test_each_inventory_has_its_say_on_groups_until_it_says_otherwise(api):
    gather(api, 1, {"one": {}}, ["web"], inventory="/a/hosts")
    gather(api, 2, {"one": {}}, ["app"], inventory="/b/hosts")
    assert api.get("/hosts/one")["groups"] == ["all", "app", "web"]
    moved = gather(api, 3, {"one": {}}, ["db"], inventory="/a/hosts")
    assert names(api, group="web") == []
    api.request("DELETE", f"/runs/{moved['id']}")
    assert names(api, group="web") == ["one"]


def test_the_history_has_real_changes_and_not_what_a_subset_lacks(machine, api, db):
    def facts(uptime, kernel, **others):
        mounts = [{"mount": "/", "size_total": 100, "size_available": uptime}]
        return EVERYTHING | {
            "ansible_kernel": kernel,
            "ansible_uptime_seconds": uptime,
            "ansible_mounts": mounts,
            **others,
        }

    gather(api, 1, {"web1": facts(1, "5.10", ansible_eth0={"mtu": 1500}, ansible_eth1={})})
    gather(api, 2, {"web1": facts(2, "5.10", ansible_eth0={"mtu": 1500}, ansible_eth1={})})
    gather(api, 3, {"web1": {"ansible_kernel": "6.1"}})
    gather(api, 4, {"web1": facts(3, "6.1", ansible_eth0={"mtu": 9000}, ansible_lvm="new")})
    gather(api, 5, {"web1": facts(4, "4.19")}, environment="staging")

    def history(**query):
        rows = api.list("/hosts/web1/facts/history", **query)
        return [(row["run_id"], row["previous_run_id"], row["key"], row["before"], row["after"]) for row in rows]

    assert history(limit=1) == [
        (4, 2, "ansible_eth0.mtu", 1500, 9000),
        (4, 2, "ansible_eth1", {}, None),
        (4, 2, "ansible_lvm", None, "new"),
        (3, 2, "ansible_kernel", "5.10", "6.1"),
    ]
    assert history(key="eth0") == history()[:1]
    assert "5.10" in machine.run("host", "web1", "--fact-history", "--until", "2024-05-03", "--db", db).stdout


def test_real_facts_that_have_not_changed_are_stored_once_and_read_back_whole(machine, each_ansible, daemon):
    machine.write("deploy/gather.yml", "- hosts: web-01\n")
    first, second = (each_ansible.record(daemon, "gather.yml") for _ in range(2))
    payloads = [daemon.result(run)["payload"]["ansible_facts"] for run in (first, second)]
    assert payloads[0]["ansible_date_time"] != payloads[1]["ansible_date_time"]
    assert payloads[1]["ansible_kernel"] and "size_available" in payloads[1]["ansible_mounts"][0]
    assert daemon.get("/hosts/web-01")["facts"] == payloads[1]
    assert daemon.get("/hosts/web-01/facts/history")["items"] == []


def test_an_unchanged_set_costs_little_and_goes_with_its_last_run(api, sql):
    generator = random.Random(1)
    steady = {f"web{number}": {"ansible_local": generator.randbytes(2000).hex()} for number in range(20)}

    def stored_bytes():
        return sum(
            int(sql(f"SELECT coalesce(sum(length(data)), 0) FROM {table}")[0][0]) for table in ("blocks", "fact_sets")
        )

    def gather_on(day):
        return gather(api, day, {host: facts | {"ansible_uptime_seconds": day} for host, facts in steady.items()})

    first = gather_on(1)
    after_first = stored_bytes()
    second = gather_on(2)
    assert stored_bytes() - after_first < after_first / 20

    api.request("DELETE", f"/runs/{first['id']}")
    assert api.result(second, host="web3")["payload"] == {
        "ansible_facts": steady["web3"] | {"ansible_uptime_seconds": 2}
    }
    api.request("DELETE", f"/runs/{second['id']}")
    assert stored_bytes() == 0


def test_a_nested_fact_is_gone_once_its_parent_lacks_it(daemon):
    for day, local in enumerate([{"app": {"version": 1}}, {}], 1):
        gathered = {"status": "ok", "facts": True, "payload": {"ansible_facts": {"ansible_local": local}}}
        daemon.add(playbook_events({"Gather": {"web1": gathered}}, f"2024-05-0{day}T09:00:00Z"))
        assert len(daemon.list("/hosts", fact="local.app.version=1")) == len(local)

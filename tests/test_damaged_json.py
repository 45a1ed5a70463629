"""However a structured source is damaged, its failed run is never stored as a success or lost in silence."""

import json
import os
import random
import textwrap
from collections import defaultdict

import pytest

from support import SAMPLES, awx

SEED = int(os.environ.get("PLAYLOG_TEST_SEED", "1"))
CASES_OF_EACH_DAMAGE = int(os.environ.get("PLAYLOG_TEST_CASES", "5"))

# Each sample holds a run of quick.yml. Zuul's also has a playbook before it, which succeeded.
SOURCES = ["json.json", "jsonl.jsonl", "navigator-1.json", "navigator-2.json", "runner.jsonl", "zuul.json", "awx"]
HOSTS = ["web-01", "192.0.2.10", "2001:db8::10"]
TRUE_COUNTS = {"ok": 5, "changed": 2, "failed": 1, "unreachable": 0, "ignored": 0, "rescued": 0}
FOREIGN_LINES = ["Connection reset by peer", "[WARNING]: late", "<html><body>502</body></html>", '{"detail": "x"}', "]"]


def sample(source):
    if source == "awx":
        return awx.downloaded(awx.pages(awx.runner_events(sample("runner.jsonl"))))
    return (SAMPLES / "structured" / source).read_text()


def values_in(text):
    decoder = json.JSONDecoder()
    values = []
    while text := text.lstrip():
        value, length = decoder.raw_decode(text)
        values.append(value)
        text = text[length:]
    return values


def written(values, rng):
    indent = rng.choice([None, 2])
    return "".join(json.dumps(value, indent=indent) + "\n" for value in values)


def span(parts, rng):
    """Picks a stretch of a text or a list, more often short than long."""
    start = rng.randrange(len(parts))
    return start, start + rng.randint(1, rng.choice([1, 10, 100, 2000]))


def cut_end(text, rng):
    return text[: rng.randrange(len(text))]


def cut_start(text, rng):
    return text[rng.randrange(len(text)) :]


def lose_characters(text, rng):
    start, end = span(text, rng)
    return text[:start] + text[end:]


def replace_character(text, rng):
    index = rng.randrange(len(text))
    return text[:index] + rng.choice('{}[]",:\\\n\0x') + text[index + 1 :]


def lose_lines(text, rng):
    lines = text.splitlines(keepends=True)
    start, end = span(lines, rng)
    return "".join(lines[:start] + lines[end:])


def repeat_lines(text, rng):
    lines = text.splitlines(keepends=True)
    start, end = span(lines, rng)
    return "".join(lines[:end] + lines[start:])


def insert_line(text, rng):
    index = rng.randrange(len(text))
    return text[:index] + rng.choice(FOREIGN_LINES) + "\n" + text[index:]


def wrap_lines(text, rng):
    width = rng.choice([80, 200, 1000])
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def shorten_lines(text, rng):
    width = rng.randint(40, 1500)
    return "\n".join(line[:width] for line in text.splitlines())


def mask_as_secret(text, rng):
    secret = rng.choice(["{", "}", "[", "]", "true", "1", "failed", "stats", "hosts", "plays", "event", "ok"])
    return text.replace(secret, "***")


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from objects_in(inner)


def change_shape(text, rng):
    """Drops a field or gives it another type, in one object or in all that have it. The JSON stays valid."""
    values = values_in(text)
    holders = defaultdict(list)
    for holder in objects_in(values):
        for key in holder:
            holders[key].append(holder)

    key = rng.choice(list(holders))
    # With a host gone from every place, what is left would be the true record of another run.
    is_everywhere = key not in HOSTS and rng.choice([True, False])
    changed = holders[key] if is_everywhere else [rng.choice(holders[key])]
    replacement = rng.choice(["drop", None, "text", [], {}])
    for holder in changed:
        if replacement == "drop":
            del holder[key]
        else:
            holder[key] = replacement
    return written(values, rng)


DAMAGE = [
    cut_end,
    cut_start,
    lose_characters,
    replace_character,
    lose_lines,
    repeat_lines,
    insert_line,
    wrap_lines,
    shorten_lines,
    mask_as_secret,
    change_shape,
]


def damaged_copies(source):
    rng = random.Random(f"{SEED} {source}")
    original = sample(source)
    for damage in DAMAGE:
        for number in range(CASES_OF_EACH_DAMAGE):
            text = rng.choice([original, written(values_in(original), rng)])
            yield f"{damage.__name__}-{number}.json", damage(text, rng)


def has_true_counts(run):
    # A recap allows for more skipped results than it counts.
    return all(run["counts"][status] == count for status, count in TRUE_COUNTS.items())


def is_zuuls_first_playbook(run):
    return run["counts"]["ok"] == sum(run["counts"].values()) == 1 and "quick" not in (run["playbook"] or "")


def find_fault(source, reply):
    """Says what is wrong with the reply to a damaged copy, if anything is."""
    if reply.status != 200:
        return None if reply.status in (400, 422) else f"status {reply.status}"

    runs = reply.json["items"]
    if source == "zuul.json":
        runs = [run for run in runs if not is_zuuls_first_playbook(run)]
    for run in runs:
        if run["status"] == "succeeded":
            return "a success"
        if run["recap_check"] == "matches" and not has_true_counts(run):
            return f"the recap matches {run['counts']}"
    if not runs and not reply.json["unsupported"]:
        return "the failed run is lost in silence"
    return None


@pytest.mark.parametrize("source", SOURCES)
def test_a_whole_sample_is_read_in_any_layout(machine, source):
    values = values_in(sample(source))
    indented = "".join(json.dumps(value, indent=1, sort_keys=True) for value in values)
    minified = "".join(json.dumps(value, separators=(",", ":")) for value in values)
    in_ci_log = "".join(f"2024-05-01T09:00:00.1234567Z {line}\r\n" for line in ["Run it", *indented.splitlines()])
    for text in (sample(source), indented, minified, in_ci_log, json.dumps(values)):
        done = machine.run("import", "--dry-run", "--json", "-", stdin=text.encode())
        run = json.loads(done.stdout.splitlines()[-1])
        assert (run["status"], run["recap_check"], run["unread_results"]) == ("failed", "matches", None)
        assert has_true_counts(run)
        assert "cannot read" not in done.stderr


@pytest.mark.parametrize("source", SOURCES)
def test_damage_never_gives_a_confident_wrong_run(machine, daemon, source):
    faults = []
    for name, text in damaged_copies(source):
        reply = daemon.request("POST", "/imports", text, dry_run="true")
        if fault := find_fault(source, reply):
            faults.append(f"{machine.write(name, text)}: {fault}")
    assert not faults, "\n".join(faults)

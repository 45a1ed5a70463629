"""Records results of real modules, and makes copies of them that differ as two hosts' results would."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .bench import ROOT, Bench
from .playbook import playlog_settings, run_playbook
from .servers import Playlog

# Matches a digest such as "9f86d081884c", or a number of three digits or more such as "48213". It does not match
# inside a word, or inside a JSON escape such as "\u2018".
VARYING_PART = re.compile(r"(?<![\\\w])(?:(?P<digest>(?=\d*[a-f])[0-9a-f]{12,})\b|(?P<number>[1-9][0-9]{2,}))")

# Slicing long random strings is much quicker than drawing each character. A slice starts in a string's first half.
OFFSET_BITS = 22
RANDOM_HEX = random.Random(1).randbytes(1 << OFFSET_BITS).hex()
RANDOM_DIGITS = "".join(random.Random(2).choices("123456789", k=2 << OFFSET_BITS))


class Slot(NamedTuple):
    """A part of a result that differs in each copy."""

    characters: str
    length: int


@dataclass
class Specimen:
    """One real result, from which any number of similar ones can be made."""

    action: str
    status: str
    # How many in a thousand tasks are like this one.
    weight: int
    # The members of a JSON object, without its braces, with "%s" for each slot.
    template: str
    slots: list[Slot]

    def vary(self, rng: random.Random) -> str:
        """Returns the template with random digests and numbers in its slots."""
        offset = rng.getrandbits(OFFSET_BITS)
        values = []
        for characters, length in self.slots:
            values.append(characters[offset : offset + length])
            offset += length
        return self.template % tuple(values)


def record_specimens(bench: Bench) -> list[Specimen]:
    """Returns a specimen for each task of modules.yml. The gathered facts come first, and a failure last."""
    home = bench.new_folder()
    with Playlog(home) as daemon:
        run_playbook(ROOT / "benches/playbooks/modules.yml", 1, home, playlog_settings(daemon.url))
        client = daemon.client()
        listed = client.json("/api/v1/runs/last/results")["items"]
        results = [client.json(f"/api/v1/runs/last/results/{result['number']}") for result in listed]
    return [make_specimen(result, home) for result in results]


def make_specimen(result: dict[str, Any], home: Path) -> Specimen:
    fields = {name: result[name] for name in ("payload", "items") if result[name]}
    # The playbook begins by gathering facts.
    if result["number"] == 1:
        fields["facts"] = True

    text = json_members(fields)
    text = text.replace(str(home), "/srv/app")
    text = text.replace("%", "%%")

    slots = []
    for part in VARYING_PART.finditer(text):
        characters = RANDOM_HEX if part["digest"] else RANDOM_DIGITS
        slots.append(Slot(characters, len(part[0])))

    weight = sum(int(tag) for tag in result["tags"] if tag.isdigit())
    return Specimen(result["action"], result["status"], weight, VARYING_PART.sub("%s", text), slots)


def json_members(fields: dict[str, Any]) -> str:
    """Returns a JSON object without its braces, so that it can be joined to other members without parsing it."""
    return json.dumps(fields, separators=(",", ":"))[1:-1]

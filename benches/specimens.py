"""Results of real modules, recorded now, and copies of them that differ as two hosts' would."""

import json
import random
import re
from dataclasses import dataclass

from .bench import ROOT, Bench
from .playbook import run_playbook, with_playlog
from .servers import Playlog

# Digests, and numbers of three digits or more. A JSON escape is neither.
VARYING = re.compile(r"(?<![\\\w])(?:((?=\d*[a-f])[0-9a-f]{12,})\b|([1-9][0-9]{2,}))")
NOISE = 1 << 22
HEX = random.Random(1).randbytes(NOISE).hex()
DIGITS = "".join(random.Random(2).choices("123456789", k=2 * NOISE))


@dataclass
class Specimen:
    action: str
    status: str
    weight: int
    template: str
    # Where each varying part is taken from, and its length.
    slots: list[tuple[str, int]]

    def vary(self, chance: random.Random) -> str:
        """The fields of a result event that hold what the module returned."""
        at = chance.getrandbits(22)
        return self.template % tuple([noise[at : (at := at + length)] for noise, length in self.slots])


def record_specimens(bench: Bench) -> list[Specimen]:
    """Gathered facts come first, and a failure last."""
    home = bench.folder()
    with Playlog(home) as daemon:
        run_playbook(ROOT / "benches/playbooks/modules.yml", 1, home, with_playlog(daemon.url))
        results = daemon.client().json("/api/v1/runs/last/results")["items"]
        details = [daemon.client().json(f"/api/v1/runs/last/results/{result['number']}") for result in results]
    specimens: list[Specimen] = []
    for detail in details:
        fields = {"payload": detail["payload"], "items": detail["items"], "facts": not specimens}
        text = json.dumps({key: value for key, value in fields.items() if value}, separators=(",", ":"))[1:-1]
        text = text.replace(str(home), "/srv/app").replace("%", "%%")
        slots = [(HEX if digest else DIGITS, len(digest or number)) for digest, number in VARYING.findall(text)]
        weight = sum(int(tag) for tag in detail["tags"] if tag.isdigit())
        specimens.append(Specimen(detail["action"], detail["status"], weight, VARYING.sub("%s", text), slots))
    return specimens

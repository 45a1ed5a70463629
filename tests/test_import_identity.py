"""Which stored run an imported one is: through rotations, uploads and changes of time zone."""

import gzip
import os
import re
import shutil

import pytest

from support import SAMPLES

DAY = 24 * 3600
FIRST_NIGHT = 1_700_000_000
LOG_PATH = (SAMPLES / "2.9-logpath-quick-rolling.log").read_text()


def run_text(task="Ping"):
    return (
        f"\nPLAY [web] ***\n\nTASK [{task}] ***\nok: [web1]\n\n"
        "PLAY RECAP ***\nweb1 : ok=1 changed=0 unreachable=0 failed=0\n\n"
    )


def set_time(path, seconds):
    os.utime(path, (seconds, seconds))
    return path


def outcomes(machine, *arguments, **options):
    return [(run["id"], run["outcome"]) for run in machine.json("import", *arguments, **options)]


def compress(path, at=None):
    """Replaces a file with a gzipped one, which has the time `at` or else the file's."""
    compressed = path.with_name(path.name + ".gz")
    compressed.write_bytes(gzip.compress(path.read_bytes()))
    set_time(compressed, at or path.stat().st_mtime)
    path.unlink()


class RotatedLog:
    """A cron.log, which is rotated as logrotate does it with these directives."""

    def __init__(self, machine, directives):
        self.directives = directives.split()
        self.live = machine.write("logs/cron.log", "")
        self.old_folder = self.live.parent / ("old" if "olddir" in self.directives else "")
        self.old_folder.mkdir(exist_ok=True)

    def append(self, text, at):
        with self.live.open("a") as file:
            file.write(text)
        set_time(self.live, at)

    def rotate(self, night, at):
        # Older releases of logrotate give a compressed file the time of the rotation.
        compressed_at = at if "newtime" in self.directives else None
        if "delaycompress" in self.directives:
            for path in self.old_folder.glob("cron.log?*[0-9]"):
                compress(path, compressed_at)

        if "dateext" in self.directives:
            rotated = self.old_folder / f"cron.log-202311{14 + night}"
        else:
            self.renumber()
            rotated = self.old_folder / "cron.log.1"

        if "copytruncate" in self.directives:
            shutil.copyfile(self.live, rotated)
            set_time(rotated, at)
        else:
            self.live.rename(rotated)
        self.live.write_text("")
        set_time(self.live, at)
        if "compress" in self.directives:
            compress(rotated, compressed_at)

    def renumber(self):
        kept_count = 2 if "rotate2" in self.directives else 9
        for number in range(kept_count, 0, -1):
            for path in self.old_folder.glob(f"cron.log.{number}*"):
                if number == kept_count:
                    path.unlink()
                else:
                    path.rename(path.with_name(path.name.replace(str(number), str(number + 1))))

    def files(self):
        """Lists the files as a shell would, so the live one comes first."""
        if "olddir" in self.directives:
            return [*sorted(self.old_folder.iterdir()), self.live]
        return sorted(self.live.parent.iterdir())


@pytest.mark.parametrize("nights", ["quiet", "different"])
@pytest.mark.parametrize(
    "directives",
    [
        "create",
        "rotate2",
        "compress",
        "compress newtime rotate2",
        "delaycompress",
        "delaycompress newtime",
        "copytruncate",
        "copytruncate delaycompress rotate2",
        "dateext",
        "dateext delaycompress",
        "dateext copytruncate compress",
        "olddir compress",
    ],
)
def test_seven_nights_of_a_rotated_log_are_seven_runs(machine, daemon, directives, nights):
    log = RotatedLog(machine, directives)
    for night in range(7):
        evening = FIRST_NIGHT + night * DAY
        if night > 0:
            log.rotate(night, evening - 3600)
        log.append(run_text("Ping" if nights == "quiet" else f"Night {night}"), evening)

        done = machine.run("import", "--url", daemon.url, *log.files())
        assert re.findall(r"^(?:created|updated) +run (\d+)", done.stdout, re.M) == [str(night + 1)]
        assert "is newer" not in done.stderr

    assert {outcome for _, outcome in outcomes(machine, "--url", daemon.url, *log.files())} == {"unchanged"}
    days = [run["started_at"][:10] for run in daemon.list("/runs")]
    assert days == [f"2023-11-{day}" for day in range(20, 13, -1)]


@pytest.mark.parametrize("directives", ["create", "compress", "copytruncate", "dateext compress"])
def test_a_log_that_grew_before_it_was_rotated_is_the_same_file(machine, db, directives):
    log = RotatedLog(machine, directives)
    text = run_text()
    middle = text.index("PLAY RECAP")
    log.append(text + text[:middle], FIRST_NIGHT)
    assert outcomes(machine, "--db", db, log.live) == [(1, "created"), (2, "created")]

    log.append(text[middle:] + text, FIRST_NIGHT + 60)
    log.rotate(1, FIRST_NIGHT + 120)
    assert outcomes(machine, "--db", db, *log.files()) == [(1, "unchanged"), (2, "updated"), (3, "created")]

    log.append(text, FIRST_NIGHT + DAY)
    again = outcomes(machine, "--db", db, log.live.parent)
    assert again == [(1, "unchanged"), (2, "unchanged"), (3, "unchanged"), (4, "created")]
    assert [run["status"] for run in machine.json("runs", "--db", db)] == ["succeeded"] * 4


def test_nights_are_counted_right_when_imports_were_missed(machine):
    log = RotatedLog(machine, "delaycompress")
    for night in range(8):
        if night > 0:
            log.rotate(night, FIRST_NIGHT + night * DAY - 3600)
        log.append(run_text(), FIRST_NIGHT + night * DAY)
        if night in (1, 4, 7):
            machine.run("import", *log.files())
    assert len({run["started_at"] for run in machine.json("runs")}) == len(machine.json("runs")) == 8


def test_a_deleted_run_stays_deleted_when_its_log_is_rotated(machine, db):
    log = RotatedLog(machine, "compress")
    log.append(run_text(), FIRST_NIGHT)
    machine.run("import", "--db", db, log.live)
    machine.run("delete", 1, "--db", db)
    for night in (1, 2):
        log.rotate(night, FIRST_NIGHT + night * DAY - 3600)
        log.append(run_text(), FIRST_NIGHT + night * DAY)
        assert "1 deleted run passed over" in machine.run("import", "--db", db, *log.files()).stderr
    assert [run["id"] for run in machine.json("runs", "--db", db)] == [3, 2]


def test_a_file_is_the_same_under_any_new_name_and_a_second_file_is_not(machine):
    first = set_time(machine.write("tonight.log", run_text()), FIRST_NIGHT)
    machine.run("import", first)
    renamed = first.rename(machine.home / "monday.txt")
    assert outcomes(machine, renamed) == [(1, "unchanged")]

    for run_id, name in enumerate(["staging/cron.log", "production/cron.log.1", "192.0.2.1", "192.0.2.2"], start=2):
        other = set_time(machine.write(name, run_text()), FIRST_NIGHT)
        assert outcomes(machine, other) == [(run_id, "created")]


def test_known_text_in_a_newer_file_is_pointed_out_and_can_be_imported_as_new(machine, db):
    log = set_time(machine.write("nightly.log", run_text()), FIRST_NIGHT)
    machine.run("import", "--db", db, log)
    assert "is newer" not in machine.run("import", "--db", db, log).stderr

    set_time(log, FIRST_NIGHT + DAY)
    done = machine.run("import", "--db", db, "nightly.log")
    assert done.stdout.startswith("unchanged")
    assert "nightly.log is newer" in done.stderr
    advice = re.search(r"playlog (import --.*)", done.stderr)[1].split()
    [new] = machine.json(*advice, "--db", db)
    assert (new["id"], new["outcome"], new["started_at"]) == (2, "created", "2023-11-15T22:13:20Z")

    assert outcomes(machine, "--db", db, log, "--as-new") == [(2, "unchanged")]
    assert "is newer" not in machine.run("import", "--db", db, log).stderr
    assert "2 runs created" in machine.run("copy", "--from", db, "--to", "copy.db").stderr


def test_a_log_that_has_only_grown_is_not_called_newer(machine):
    log = set_time(machine.write("cron.log", run_text()), FIRST_NIGHT)
    machine.run("import", log)
    set_time(machine.write("cron.log", run_text() * 2), FIRST_NIGHT + DAY)
    for _ in range(2):
        assert "is newer" not in machine.run("import", log).stderr


def test_files_that_are_numbered_by_job_are_not_merged_in_silence(machine):
    machine.run("import", set_time(machine.write("job.log.41", run_text()), FIRST_NIGHT))
    later = set_time(machine.write("job.log.42", run_text()), FIRST_NIGHT + DAY)
    assert "--as-new" in machine.run("import", later).stderr
    assert outcomes(machine, later, "--as-new") == [(2, "created")]


def test_piped_text_under_another_name_is_another_run(machine):
    def pipe(*arguments):
        return outcomes(machine, "-", *arguments, stdin=run_text().encode())

    assert pipe("--name", "staging") == [(1, "created")]
    assert pipe("--name", "production") == [(2, "created")]
    assert pipe("--name", "production") == [(2, "unchanged")]
    assert pipe() == [(1, "unchanged")]
    assert pipe("--as-new") == [(3, "created")]


def upload(api, text, file_name="consoleText.txt", **fields):
    """Submits the upload page's form, and returns the status of every stored run, from the oldest."""
    body = ""
    for name, value in fields.items():
        body += f'--cut\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
    body += f'--cut\r\nContent-Disposition: form-data; name="log"; filename="{file_name}"\r\n\r\n{text}\r\n--cut--\r\n'
    reply = api.request("POST", "/upload", body, {"Content-Type": "multipart/form-data; boundary=cut"}, root="")
    assert reply.status in (200, 303)
    return [run["status"] for run in sorted(api.list("/runs"), key=lambda run: run["id"])]


@pytest.mark.parametrize(
    "today", [{"modified_at": "2024-05-02T09:00:00Z"}, {"modified_at": "2024-05-01T09:00:00Z"}, {}]
)
def test_an_upload_of_a_killed_job_is_not_taken_for_a_whole_one(api, today):
    whole = run_text()
    killed = whole[: whole.index("PLAY RECAP")]
    upload(api, whole, modified_at="2024-05-01T09:00:00Z")
    assert upload(api, killed, **today) == ["succeeded", "incomplete"]
    assert upload(api, whole, modified_at="2024-05-03T09:00:00Z") == ["succeeded", "incomplete", "succeeded"]


def test_an_upload_is_known_only_with_the_same_time_and_names(api):
    monday = "2024-05-06T09:00:00Z"
    assert len(upload(api, run_text(), name="staging", modified_at=monday)) == 1
    assert len(upload(api, run_text(), name="production", modified_at=monday)) == 2
    assert len(upload(api, run_text(), "other.txt", name="staging", modified_at=monday)) == 3
    assert len(upload(api, run_text(), name="staging", modified_at="2024-05-07T09:00:00Z")) == 4

    api.request("PATCH", "/runs/1", '{"name": "renamed"}')
    assert len(upload(api, run_text(), name="staging", modified_at=monday)) == 4


def test_an_upload_with_times_is_known_by_them(api):
    assert upload(api, LOG_PATH[: LOG_PATH.index("PLAY RECAP")]) == ["incomplete"]
    assert upload(api, LOG_PATH, "ansible.log", modified_at="2024-05-06T09:00:00Z") == ["failed", "failed"]


def test_another_timezone_corrects_the_times_and_the_default_does_not(machine, db):
    def times():
        results = machine.json("results", 1, "--all", "--db", db)
        [run] = [run for run in machine.json("runs", "--db", db) if run["id"] == 1]
        return [run["started_at"], run["ended_at"], *(result["started_at"] for result in results)]

    log = machine.write("ansible.log", LOG_PATH)
    machine.run("import", "--db", db, log, "--label", "old")
    in_utc = times()

    assert outcomes(machine, "--db", db, log, "--timezone", "+02:00") == [(1, "updated"), (2, "updated")]
    assert times() == [time.replace("T17", "T15") for time in in_utc] != in_utc
    assert outcomes(machine, "--db", db, log, "--timezone", "+02:00") == [(1, "unchanged"), (2, "unchanged")]
    assert outcomes(machine, "--db", db, log) == [(1, "unchanged"), (2, "unchanged")]
    assert len(machine.json("runs", "--db", db, "--label", "old")) == 2


def summaries(runs):
    """What must not depend on where a log was rotated."""
    fields = ("status", "recap_check", "counts", "task_count", "started_at", "ended_at")
    return [[run[field] for field in fields] for run in sorted(runs, key=lambda run: run["started_at"])]


def stored_runs(machine, db):
    return summaries(machine.json("runs", "--db", db))


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*logpath*.log")), ids=lambda sample: sample.stem)
def test_a_log_path_gives_the_same_runs_wherever_it_was_rotated(machine, daemon, sample):
    text = sample.read_text()
    record_starts = [record.start() for record in re.finditer(r"^\S+ \S+ p=", text, re.M)]
    # Each cut is made in a copy with a year of its own, so that one database takes them all.
    for year, cut in enumerate(record_starts[1 :: len(record_starts) // 25 + 1], start=1990):
        copy = re.sub(r"^\d{4}(?=\S+ \S+ p=)", str(year), text, flags=re.M)
        machine.write(f"whole/{year}.log", copy)
        machine.write(f"logs/{year}/ansible.log.1", copy[:cut])
        machine.write(f"logs/{year}/ansible.log", copy[cut:])
    expected = summaries(machine.json("import", "--db", "whole.db", "whole"))

    machine.run("import", "--url", daemon.url, "logs")
    assert summaries(daemon.list("/runs")) == expected

    # The later part is still known once the earlier one has aged out.
    for earlier in machine.home.glob("logs/*/ansible.log.1"):
        earlier.unlink()
    machine.run("import", "--url", daemon.url, "logs")
    assert summaries(daemon.list("/runs")) == expected


def split_first_run(*markers):
    """Cuts the sample before the record that follows each of these texts."""
    cuts = [0]
    for marker in markers:
        cuts.append(LOG_PATH.index("\n2", LOG_PATH.index(marker, cuts[-1])) + 1)
    return [LOG_PATH[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]


def test_a_run_is_joined_across_compressed_files_that_were_not_named(machine, db):
    machine.run("import", "--db", "whole.db", machine.write("whole.log", LOG_PATH))
    first, second, third = split_first_run("TASK [", "TASK [")
    assert outcomes(machine, "--db", db, machine.write("logs/ansible.log", first)) == [(1, "created")]

    compress(machine.write("logs/ansible.log.3", first))
    machine.write("logs/ansible.log.2", second)
    compress(machine.write("logs/ansible.log.1", third))
    assert outcomes(machine, "--db", db, "logs/ansible.log.1.gz")[0] == (1, "updated")
    assert stored_runs(machine, db) == stored_runs(machine, "whole.db")
    machine.run("import", "--db", db, "logs")
    assert stored_runs(machine, db) == stored_runs(machine, "whole.db")


def test_a_later_part_that_was_stored_alone_gives_way_to_the_whole_run(machine, db):
    machine.run("import", "--db", "whole.db", machine.write("whole.log", LOG_PATH))
    first, second = split_first_run("TASK [")
    machine.run("import", "--db", db, machine.write("logs/ansible.log", second))

    machine.write("logs/ansible.log.1", first)
    assert "Removed run 1" in machine.run("import", "--db", db, "logs").stderr
    assert stored_runs(machine, db) == stored_runs(machine, "whole.db")

    machine.run("copy", "--from", db, "--to", "copy.db")
    assert {outcome for _, outcome in outcomes(machine, "--db", "copy.db", "-", stdin=second.encode())} == {"unchanged"}


def test_lines_keep_their_numbers_in_a_file_that_goes_on_with_a_run(machine):
    first, second = split_first_run("TASK [")
    prefix = second[: second.index("| ") + 2]
    machine.write("ansible.log.1", first)
    machine.write("ansible.log", f"{prefix}what is this\n{second}")
    assert "ansible.log:1: not understood: what is this" in machine.run("import", "ansible.log", "-v").stderr

"""A zip is read like a folder, and any other archive is refused by its name."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pytest

from support import SAMPLES

LOG = (SAMPLES / "2.19-default-nested.log").read_text()
OTHER_LOG = (SAMPLES / "2.9-default-site.log").read_text()


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name, (2024, 5, 1, 9, 30, 0)), content, compression)
    return buffer.getvalue()


def tarred(content, tar_format=tarfile.PAX_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tar_format) as archive:
        member = tarfile.TarInfo("ansible.log")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zstd_frame(content):
    """A frame with a window of 128 KiB and one block, which is stored as it is."""
    block_header = len(content) << 3 | 1
    return b"\x28\xb5\x2f\xfd\x00\x38" + block_header.to_bytes(3, "little") + content


def stamped(text, time):
    return "\ufeff" + "".join(f"2024-05-01T{time}Z {line}\n" for line in text.splitlines())


def test_each_log_in_a_zip_is_imported_once(machine):
    files = {"logs/a.log": LOG, "logs/b.log.gz": gzip.compress(OTHER_LOG.encode()), "notes.txt": "Nothing ran."}
    path = machine.write("logs.zip", zipped(files))
    runs = machine.json("import", path)
    assert [(run["status"], run["recap_check"]) for run in runs] == [("succeeded", "matches"), ("failed", "matches")]
    assert runs[0]["origin"].endswith("logs.zip/logs/a.log")
    assert runs[0]["started_at"].startswith("2024-05-01T09:30:00")
    assert [run["outcome"] for run in machine.json("import", path)] == ["unchanged", "unchanged"]


def test_two_files_of_an_uploaded_zip_with_the_same_text_are_two_runs(daemon):
    body = zipped({"staging.log": LOG, "production.log": LOG})
    for outcome in ("created", "unchanged"):
        runs = daemon.request("POST", "/imports", body).json["items"]
        assert [run["outcome"] for run in runs] == [outcome, outcome]
    assert len(daemon.list("/runs")) == 2


def test_a_run_that_github_has_in_a_jobs_log_and_in_a_steps_is_imported_once(machine):
    files = {
        "deploy/3_Run Ansible.txt": stamped(LOG, "09:00:00.1000000"),
        "deploy/4_Run it again.txt": stamped(LOG, "09:05:00.1000000"),
        "deploy/system.txt": stamped("Waiting for a runner", "08:59:00.0000000"),
        "0_deploy.txt": stamped(LOG, "09:00:00.2000000") + stamped(LOG, "09:05:00.2000000")[1:],
        "1_job without steps.txt": stamped(LOG, "10:00:00.0000000"),
        "steps without job/2_Run Ansible.txt": stamped(LOG, "11:00:00.0000000"),
    }
    runs = machine.json("import", machine.write("logs_123.zip", zipped(files)))
    assert [run["started_at"][11:16] for run in runs] == ["09:00", "09:05", "10:00", "11:00"]
    assert {(run["outcome"], run["recap_check"]) for run in runs} == {("created", "matches")}


def test_a_zipped_artifact_folder_of_runner_is_one_run(machine):
    files = {"artifacts/job1/stdout": LOG, "artifacts/job1/status": "failed"}
    for line in (SAMPLES / "structured/runner.jsonl").read_text().splitlines():
        event = json.loads(line)
        files[f"artifacts/job1/job_events/{event['counter']}-{event['uuid']}.json"] = line
    [run] = machine.json("import", machine.write("artifacts.zip", zipped(files)))
    assert (run["source"], run["status"], run["recap_check"]) == ("runner", "failed", "matches")


def test_a_file_that_cannot_be_read_is_named_after_the_others_are_imported(machine):
    files = {"a.log.xz": lzma.compress(LOG.encode()), "b.zip": zipped({"inner.log": LOG}), "c.log": LOG}
    done = machine.run("import", machine.write("logs.zip", zipped(files)), status=1)
    assert '"a.log.xz": it is compressed with xz' in done.stderr
    assert '"b.zip": it is a zip archive inside another' in done.stderr
    assert len(machine.json("runs")) == 1


def test_a_file_whose_checksum_is_wrong_is_named_and_gives_no_run(machine):
    archive = zipped({"site.log": OTHER_LOG * 50}, zipfile.ZIP_STORED).replace(b"failed=1", b"failed=0")
    done = machine.run("import", machine.write("logs.zip", archive), status=1)
    assert '"site.log": ' in done.stderr
    assert "checksum" in done.stderr
    assert done.stdout == ""


UNOPENED = {
    "compressed with xz": lzma.compress(LOG.encode()),
    "compressed with bzip2": bz2.compress(LOG.encode()),
    "compressed with zstd": zstd_frame(LOG.encode()),
    "a 7z archive": b"7z\xbc\xaf\x27\x1c\x00\x04" + bytes(24),
    "a tar archive": tarred(LOG.encode()),
    "tar -xf": gzip.compress(tarred(LOG.encode(), tarfile.GNU_FORMAT)),
    "gzipped twice": gzip.compress(gzip.compress(LOG.encode())),
    "cut short or damaged": zipped({"a.log": LOG})[:-30],
    "a method other than deflate": zipped({"a.log": LOG}, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("reason", UNOPENED)
def test_what_is_not_opened_is_named_even_in_a_folder(machine, reason):
    machine.write("logs/download", UNOPENED[reason])
    done = machine.run("import", "logs", status=1)
    assert "logs/download: " in done.stderr
    assert reason in done.stderr
    assert machine.json("runs") == []

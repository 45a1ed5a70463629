"""The callback, the commands and `doctor` accept the certificates that people make with openssl, and no wrong one."""

import subprocess

import pytest

from support.certificates import Authority
from support.controller import Ansible

AD_HOC = ["web-01", "-m", "debug"]
LOAD_CALLBACKS = {"ANSIBLE_LOAD_CALLBACK_PLUGINS": "1"}


@pytest.fixture
def authority(machine):
    return Authority(machine.home / "ca")


@pytest.fixture
def newest_ansible(machine):
    """Its Python is 3.13 or later, which by default is stricter than curl."""
    return Ansible(machine, "newest")


def serve(machine, certificate, key):
    return machine.serve("--db", "history.db", "--tls-cert", certificate, "--tls-key", key).url


def by_name(url):
    return url.replace("127.0.0.1", "localhost")


@pytest.mark.parametrize("kind", ["issued", "self-signed", "self-signed with only a subject"])
def test_a_plain_certificate_serves_the_callback_and_the_commands(machine, newest_ansible, authority, kind):
    if kind == "issued":
        certificate, key = authority.issue("DNS:localhost")
    elif kind == "self-signed":
        certificate, key = authority.new_certificate("daemon", "-addext", "subjectAltName=DNS:localhost")
    else:
        certificate, key = authority.new_certificate("localhost")
    url = serve(machine, certificate, key)
    trusted = authority.certificate if kind == "issued" else certificate
    env = {"PLAYLOG_CA_FILE": trusted, "PLAYLOG_FINAL_WAIT": "60"} | LOAD_CALLBACKS

    assert "playlog: could not" not in newest_ansible.run(by_name(url), *AD_HOC, program="ansible", env=env)
    assert [run["status"] for run in machine.json("runs", "--url", by_name(url), env=env)] == ["succeeded"]

    assert "not valid for name" in machine.run("runs", "--url", url, env=env, status=1).stderr
    output = newest_ansible.run(url, *AD_HOC, program="ansible", env=env | {"PLAYLOG_FINAL_WAIT": "1"})
    assert "playlog: could not" in output
    assert len(machine.json("runs", "--db", "history.db")) == 1


def test_a_self_signed_certificate_must_be_the_trusted_one_and_current(machine, authority):
    certificate, key = authority.new_certificate("localhost")
    url = by_name(serve(machine, certificate, key))

    namesake, _ = Authority(machine.home / "other").new_certificate("localhost")
    for env in ({"PLAYLOG_CA_FILE": namesake}, {"SSL_CERT_FILE": namesake}):
        refusal = machine.run("runs", "--url", url, env=env, status=1).stderr
        assert "PLAYLOG_CA_FILE must hold" in refusal
        assert "running" not in refusal

    expired = machine.home / "expired.crt"
    command = ["openssl", "x509", "-in", certificate, "-signkey", key, "-days", "-1", "-out", expired]
    subprocess.run(command, check=True, capture_output=True)
    url = by_name(serve(machine, expired, key))
    refused = machine.run("runs", "--url", url, env={"PLAYLOG_CA_FILE": expired}, status=1)
    assert "certificate expired" in refused.stderr


def test_a_subject_does_not_count_beside_alternative_names(machine, authority):
    certificate, key = authority.new_certificate("localhost", "-addext", "subjectAltName=DNS:other.invalid")
    url = by_name(serve(machine, certificate, key))
    refused = machine.run("runs", "--url", url, env={"PLAYLOG_CA_FILE": certificate}, status=1)
    assert "not valid for name" in refused.stderr


def test_doctor_finds_a_certificate_that_only_the_callback_refuses(machine, newest_ansible, authority):
    # Python takes a name from the subject, but not an address.
    certificate, key = authority.new_certificate("127.0.0.1")
    env = newest_ansible.env | {"ANSIBLE_CONFIG": newest_ansible.folder / "ansible.cfg", "PLAYLOG_CA_FILE": certificate}
    report = machine.run("doctor", "--url", serve(machine, certificate, key), env=env, status=1).stdout
    [problem] = [line for line in report.splitlines() if not line.startswith("ok")]
    assert "the callback cannot send to it under" in problem
    assert "newest/bin/python" in problem
    assert "certificate verify failed" in problem

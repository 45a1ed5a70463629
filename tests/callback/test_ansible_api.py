"""Ansible's objects are read alike in the forms that its versions give them."""

from types import SimpleNamespace

import pytest

from playlog_callback.ansible_api import (
    AnsibleLoader,
    HostResult,
    action_of,
    ciphertext_of,
    has_rescue,
    mask_as_ansible_does,
    playbook_path_of,
    read_result,
)

from .fakes import fake_block, fake_host, fake_playbook, fake_task, let_ansible_mask


@pytest.mark.parametrize("prefix", ["", "_"])
def test_a_result_is_read_from_public_or_private_attributes(prefix):
    task = fake_task()
    attributes = {f"{prefix}host": fake_host("web1"), f"{prefix}task": task, f"{prefix}result": {"rc": 0}}
    result = SimpleNamespace(is_changed=lambda: True, **attributes)
    assert read_result(result) == HostResult("web1", task, {"rc": 0}, is_changed=True)


@pytest.mark.parametrize("ciphertext", ["6162", b"6162"])
def test_a_ciphertext_is_read_from_text_or_bytes(ciphertext):
    assert ciphertext_of(SimpleNamespace(_ciphertext=ciphertext)) == b"6162"


def test_an_action_has_its_full_name_where_ansible_resolves_it():
    assert action_of(fake_task(action="copy")) == "copy"
    assert action_of(fake_task(action="copy", resolved_action="ansible.builtin.copy")) == "ansible.builtin.copy"


def test_a_text_is_masked_where_ansible_masks_it(monkeypatch):
    assert mask_as_ansible_does("Use hunter2") == "Use hunter2"

    let_ansible_mask(monkeypatch, "hunter2")
    assert mask_as_ansible_does("Use hunter2") == "Use ?"


def test_an_ad_hoc_command_has_no_playbook_path():
    assert playbook_path_of(fake_playbook()) is None
    assert playbook_path_of(fake_playbook("/srv/roles/../site.yml")) == "/srv/site.yml"


def test_a_rescue_covers_nested_blocks_but_not_itself():
    nested = fake_task()
    rescuing = fake_task()
    fake_block(fake_block(nested), rescue=[rescuing])
    assert has_rescue(nested)
    assert not has_rescue(rescuing)
    assert not has_rescue(fake_task())


def test_a_loader_without_a_vault_is_refused_at_once():
    playbook = fake_playbook()
    del playbook._loader._vault
    with pytest.raises(AttributeError):
        AnsibleLoader(playbook)

"""Secrets are learnt from each place that a vault can be in."""

import textwrap

import pytest

from playlog_callback.masking import MASK

from .fakes import EncryptedString, encrypted, fake_task


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write_file


def inline_vault(plaintext):
    return "password: !vault |\n" + textwrap.indent(encrypted(plaintext), "  ") + "other: in-plain-sight\n"


def test_a_vaulted_variable_is_secret_and_its_neighbour_is_not(secrets, masker):
    variables = {
        "users": [{"password": EncryptedString("planted-inline"), "name": "in-plain-sight"}],
        "hostvars": {"web1": EncryptedString("never-read")},
    }
    secrets.learn_variables(variables)
    assert masker.mask("planted-inline in-plain-sight never-read") == f"{MASK} in-plain-sight never-read"


def test_each_value_in_a_vaulted_variable_file_is_secret(secrets, masker, write):
    secrets.learn_variable_file(write("vault.yml", encrypted('{"long_key_name": ["planted-value", 123456789]}')))
    assert masker.mask("long_key_name planted-value 123456789") == f"long_key_name {MASK} {MASK}"


def test_an_inline_vault_is_found_in_a_plain_file(secrets, masker, write):
    secrets.learn_variable_file(write("vars", inline_vault("planted-inline")))
    assert masker.mask("planted-inline in-plain-sight") == f"{MASK} in-plain-sight"


@pytest.mark.parametrize("line", ["key = planted-value", "- key: 'planted-value'", '  "key": "planted-value",'])
def test_a_setting_in_any_other_vaulted_file_is_found(secrets, masker, write, line):
    secrets.learn_other_file(write("settings.conf", encrypted(f"[main]\n{line}\n")))
    assert masker.mask("planted-value") == MASK


def test_a_folder_is_searched_where_lookups_look(secrets, masker, write, tmp_path):
    write("key.pem", encrypted("planted-beside"))
    write("files/deep/key.pem", encrypted("planted-in-files"))
    write("vars/main.yaml", inline_vault("planted-in-vars"))
    write("elsewhere/key.pem", encrypted("not-searched"))
    write("notes.txt", inline_vault("not-in-yaml"))
    secrets.learn_folder(str(tmp_path))
    assert "planted" not in masker.mask("planted-beside planted-in-files planted-in-vars")
    assert masker.mask("not-searched not-in-yaml") == "not-searched not-in-yaml"


@pytest.mark.parametrize(
    ("action", "arguments"),
    [
        ("ansible.builtin.include_vars", {"dir": "private"}),
        ("include_vars", {"_raw_params": "private/db.yml"}),
        ("copy", {"src": "vars/private/db.yml"}),
        ("include_vars", {"file": "~/private/db.yml"}),
        ("copy", {"src": "~/private/db.yml"}),
    ],
)
def test_the_files_that_a_task_names_are_learnt(secrets, masker, write, tmp_path, monkeypatch, action, arguments):
    monkeypatch.setenv("HOME", str(tmp_path / "vars"))
    write("vars/private/db.yml", encrypted('{\n"password": "planted-value"\n}'))
    secrets.learn_result(fake_task(action=action, args=arguments, search_path=[tmp_path]), {})
    assert masker.mask("planted-value") == MASK


def test_loaded_files_and_inventories_are_learnt(secrets, masker, write):
    secrets.loader.loader._FILE_CACHE[str(write("loaded.yml", inline_vault("planted-loaded")))] = None
    secrets.learn_loaded_files()
    secrets.learn_inventory(str(write("hosts.yml", inline_vault("planted-hosts"))))
    secrets.learn_inventory(str(write("inventory/hosts.yml", inline_vault("planted-folder")).parent))
    assert "planted" not in masker.mask("planted-loaded planted-hosts planted-folder")


def test_a_vault_is_decrypted_once_however_it_is_indented(secrets, write):
    secrets.learn_variables({"password": EncryptedString("planted-inline")})
    secrets.learn_variable_file(write("vars.yml", inline_vault("planted-inline")))
    assert secrets.loader.vault.decryption_count == 1


def test_a_file_that_cannot_be_read_decrypted_or_parsed_raises_nothing(secrets, masker, write, tmp_path):
    secrets.learn_variable_file(tmp_path / "missing.yml")
    secrets.learn_variable_file(write("other_password.yml", "$ANSIBLE_VAULT;1.1;AES256\nnot-hex\n"))
    secrets.learn_variable_file(write("unparsable.yml", encrypted("planted-text")))
    assert masker.mask("planted-text") == MASK


def test_under_a_secrets_name_only_the_secret_itself_is_learnt(secrets, masker):
    secret = {
        "db_passwords": {"app": "planted-mapping"},
        "api_tokens": ["planted-list"],
        "app_credentials": {"db": {"first": "planted-nested-1"}},
        "env": [{"name": "DB_PASSWORD", "value": "planted-pair"}],
    }
    public = {
        "credentials": {"username": "administrator"},
        "secrets": [{"name": "app-certificate", "namespace": "kube-system"}],
        "db_password": "{{ vault_db_password }}",
        "auth": {"provider": "keycloak"},
        "image_pull_secret": "registry-creds",
        "ssh_private_key": "files/deploy_id",
        "proxy_pass": "http://127.0.0.1:8080",
    }
    secrets.learn_variables(secret | public)
    assert "planted" not in masker.mask(str(secret))
    assert masker.mask(str(public)) == str(public)


def test_a_hidden_answer_to_pause_is_secret(secrets, masker):
    secrets.learn_result(fake_task(action="pause"), {"echo": False, "user_input": "planted-answer"})
    secrets.learn_result(fake_task(action="pause"), {"echo": True, "user_input": "in-plain-sight"})
    assert masker.mask("planted-answer in-plain-sight") == f"{MASK} in-plain-sight"


def test_a_vault_whose_aliases_multiply_is_searched_once(secrets, masker, write):
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 9)}]" for level in range(1, 30)]
    secrets.learn_variable_file(write("vault.yml", encrypted("\n".join(["l0: &l0 [planted-value]", *levels]))))
    assert masker.mask("planted-value") == MASK


def test_a_vaulted_number_is_masked_as_ansible_prints_it(secrets, masker, write):
    secrets.learn_variable_file(write("vault.yml", encrypted("a: 77_123_456_99\nb: 0x1F2E3D4C5B\nc: 01234567012\n")))
    assert masker.masked_json([7712345699, 0x1F2E3D4C5B, 0o1234567012]) == [MASK] * 3


def test_a_variable_file_saved_on_windows_with_a_long_header_is_learnt(secrets, masker, write):
    secrets.learn_variable_file(write("all.yml", "# A comment\r\n" * 100 + "db_password: planted-value\r\n"))
    assert masker.mask("planted-value") == MASK

"""A known secret is masked wherever it stands, and any value becomes JSON without being decrypted."""

import datetime
import json

import pytest

from playlog_callback.masking import MASK

from .fakes import EncryptedString


@pytest.mark.parametrize("offset", range(11))
def test_the_shortest_secret_is_found_at_any_offset(masker, offset):
    masker.add_secret("password")
    assert masker.mask("x" * offset + "password") == "x" * offset + MASK


def test_a_short_secret_is_left_alone(masker):
    masker.add_secret("  hunter2  ")
    assert masker.mask("it is   hunter2  here") == "it is   hunter2  here"


def test_a_secret_that_contains_another_is_masked_whole(masker):
    masker.add_secret("password")
    masker.add_secret("password-of-root")
    assert masker.mask("password-of-root") == MASK


@pytest.mark.parametrize("quote", [json.dumps, repr])
def test_a_quoted_secret_is_masked(masker, quote):
    secret = 'ab"c\nde\\f\ngö'
    masker.add_secret(secret)
    assert masker.mask(quote(secret))[1:-1] == MASK


def test_each_line_of_a_secret_is_masked_unless_it_is_a_yaml_key(masker):
    masker.add_secret("database_users:\n  first long line\n")
    assert masker.mask("database_users: first long line") == f"database_users: {MASK}"


def test_keys_bytes_and_nested_values_are_masked(masker):
    masker.add_secret("password")
    assert masker.masked_json({"password": (b"a password", {1: 2.5})}) == {MASK: [f"a {MASK}", {"1": 2.5}]}


def test_values_that_json_lacks_are_described(masker):
    values = [float("nan"), datetime.date(2024, 5, 1), {True}, object(), EncryptedString("short")]
    assert masker.masked_json(values) == [None, "2024-05-01", [True], "(object)", MASK]


def test_a_value_that_contains_itself_is_cut_off(masker):
    endless = []
    endless.append(endless)
    assert "(nested too deeply)" in json.dumps(masker.masked_json(endless))

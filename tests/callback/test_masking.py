"""A known secret is masked wherever it stands, and any value becomes JSON without being decrypted."""

import datetime
import json
import random

import pytest

from playlog_callback.masking import MASK
from playlog_callback.matching import SecretSet

from .fakes import EncryptedString


@pytest.mark.parametrize("offset", range(11))
def test_the_shortest_secret_is_found_at_any_offset(masker, offset):
    masker.add_secret("p4ssword")
    assert masker.mask("x" * offset + "p4ssword") == "x" * offset + MASK


def test_a_short_secret_is_left_alone(masker):
    masker.add_secret("  hunter2  ")
    assert masker.mask("it is   hunter2  here") == "it is   hunter2  here"


def test_a_secret_that_contains_another_is_masked_whole(masker):
    masker.add_secret("p4ssword")
    masker.add_secret("p4ssword-of-root")
    assert masker.mask("p4ssword-of-root") == MASK


@pytest.mark.parametrize("quote", [json.dumps, repr])
def test_a_quoted_secret_is_masked(masker, quote):
    secret = 'ab"c\nde\\f\ngö'
    masker.add_secret(secret)
    assert masker.mask(quote(secret))[1:-1] == MASK


def test_each_line_of_a_secret_is_masked_unless_it_is_a_yaml_key(masker):
    masker.add_secret("database_users:\n  first long line\n")
    assert masker.mask("database_users: first long line") == f"database_users: {MASK}"


def test_keys_bytes_and_nested_values_are_masked(masker):
    masker.add_secret("p4ssword")
    assert masker.masked_json({"p4ssword": (b"a p4ssword", {1: 2.5})}) == {MASK: [f"a {MASK}", {"1": 2.5}]}


def test_values_that_json_lacks_are_described(masker):
    values = [float("nan"), datetime.date(2024, 5, 1), {True}, object(), EncryptedString("short")]
    assert masker.masked_json(values) == [None, "2024-05-01", [True], "(object)", MASK]


def test_a_value_that_contains_itself_is_cut_off(masker):
    endless = []
    endless.append(endless)
    assert "(nested too deeply)" in json.dumps(masker.masked_json(endless))


def test_keys_that_are_masked_alike_keep_their_values(masker):
    masker.add_secret("first-key")
    masker.add_secret("second-key")
    assert masker.masked_json({"first-key": 1, "second-key": 2}) == {MASK: 1, f"{MASK} (2)": 2}


def test_a_list_keeps_its_length_whatever_its_strings_hold(masker):
    masker.add_secret("p4ssword")
    assert masker.masked_json(["a\0b", "p4ssword", ""]) == ["a\0b", MASK, ""]


def test_a_short_password_is_masked_unless_it_is_a_word_or_a_number(masker):
    for password in ("s3cret", "hunter2", "vagrant", "123456", "a1b2c"):
        masker.add_password(password)
    assert masker.mask("s3cret hunter2 vagrant 123456 a1b2c") == f"{MASK} {MASK} vagrant 123456 a1b2c"


@pytest.mark.parametrize("seed", range(20))
def test_the_search_masks_exactly_the_characters_that_a_plain_search_would(seed):
    # With so few letters, the secrets often overlap and share their fragments.
    generator = random.Random(seed)
    # The shortest length decides the width of the fragments.
    shortest = generator.choice([3, 7, 15])
    secrets = ["".join(generator.choices("abcé", k=shortest + generator.randrange(4))) for _ in range(100)]
    text = "".join(generator.choice(secrets) + "é- "[: generator.randrange(4)] for _ in range(200))
    secret_set = SecretSet()
    hidden = set()
    for secret in secrets:
        secret_set.add(secret)
        for start in range(len(text)):
            if text.startswith(secret, start):
                hidden.update(range(start, start + len(secret)))
    expected = "".join(character for index, character in enumerate(text) if index not in hidden)
    assert secret_set.replace_in(text, "") == expected

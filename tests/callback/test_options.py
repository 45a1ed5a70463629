"""Options are read as they are declared, and put into one form."""

import dataclasses
import re

import pytest

from playlog_callback.options import (
    DEFAULT_FINAL_WAIT,
    DEFAULT_URL,
    DOCUMENTATION,
    Options,
    base_url,
    read_options,
    split_labels,
)

# Captures "url" from "key: url}".
INI_KEY = re.compile(r"key: (\w+)}")


def test_each_declared_option_has_a_field():
    assert INI_KEY.findall(DOCUMENTATION) == [field.name for field in dataclasses.fields(Options)]


def test_an_empty_url_is_the_declared_default(option_values):
    option_values["url"] = ""
    assert read_options(option_values.get).url == DEFAULT_URL
    assert f"default: {DEFAULT_URL}\n" in DOCUMENTATION


def test_the_default_final_wait_is_the_declared_one():
    assert f"default: {DEFAULT_FINAL_WAIT}\n    env: [{{name: PLAYLOG_FINAL_WAIT}}]" in DOCUMENTATION


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" example.org:8642/ ", "http://example.org:8642"),
        ("https://deploy:hunter2@example.org/playlog/", "https://example.org/playlog"),
    ],
)
def test_a_url_gets_a_scheme_and_loses_its_credentials(typed, url):
    assert base_url(typed) == url


@pytest.mark.parametrize(("given", "labels"), [(None, []), ("a,,b", ["a", "b"]), (["a,b", "", 7], ["a,b", "7"])])
def test_labels_come_as_text_or_as_a_list(given, labels):
    assert split_labels(given) == labels


def test_the_spool_is_in_the_state_folder_by_default(option_values, monkeypatch):
    del option_values["spool_dir"]
    monkeypatch.setenv("XDG_STATE_HOME", "/state")
    assert str(read_options(option_values.get).spool_dir) == "/state/playlog/spool"


def test_the_token_is_not_shown_with_the_options(option_values):
    option_values["token"] = "hunter2"
    assert "hunter2" not in repr(read_options(option_values.get))

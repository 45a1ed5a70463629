"""The generated plugin is up to date, and joining modules never changes what a name means."""

import ast
import sys

import pytest

import bundle


def module(code):
    return f'"""A module."""\n{code}\n'


def test_the_plugin_is_generated_from_the_present_modules():
    is_up_to_date = bundle.PLUGIN.read_text(encoding="utf-8") == bundle.plugin_text()
    assert is_up_to_date, "run `python3 callback/bundle.py`"


def test_the_plugin_is_the_only_file_that_ansible_would_load_from_its_folder():
    assert list(bundle.PLUGIN.parent.rglob("*.py")) == [bundle.PLUGIN]


def test_the_plugin_has_the_syntax_of_python_3_8():
    ast.parse(bundle.plugin_text(), feature_version=(3, 8))


def test_dataclasses_work_when_the_loader_has_not_registered_the_module():
    source = module("from dataclasses import dataclass\n@dataclass\nclass Point:\n    x: int")
    namespace = {"__name__": "unregistered_plugin"}
    exec(bundle.join_modules({"points": source}), namespace)
    del sys.modules["unregistered_plugin"]
    assert namespace["Point"](1).x == 1


def test_imports_are_merged_and_those_of_siblings_are_dropped():
    first = module("import json\nfrom os import sep\nA = 1")
    second = module("import json\nfrom os import linesep\nfrom .first import (\n    A,\n)\nB = A")
    text = bundle.join_modules({"first": first, "second": second})
    assert text.count("import json\n") == 1
    assert "from os import linesep, sep\n" in text
    assert "from .first" not in text
    assert text.index("A = 1") < text.index("B = A")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("LIMIT = 2", "`LIMIT` comes from both first.py and second.py"),
        ("def json(): pass", "`json` comes from both import json and second.py"),
        ("from pickle import loads", "`loads` comes from both json and pickle"),
        ("def open(): pass", "would hide a built-in"),
        ("from .first import LIMIT as MAXIMUM", "renames an import"),
        ("from . import first", "only names from earlier modules"),
        ("from .third import LATER", "only names from earlier modules"),
        ("B = 1\nimport os", "an import below its code"),
        ("if True:\n    LIMIT = 2", "something other than a definition"),
        ("LIMIT, B = 2, 3", "something other than a definition"),
    ],
)
def test_a_module_that_would_change_its_meaning_is_refused(code, message):
    first = module("import json\nfrom json import loads\nLIMIT = 1")
    with pytest.raises(bundle.BundleError, match=message):
        bundle.join_modules({"first": first, "second": module(code)})


def test_only_ansible_api_uses_private_attributes():
    users = set()
    for path in bundle.PACKAGE.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.endswith("__"):
                users.add(path.name)
    assert users == {"ansible_api.py"}

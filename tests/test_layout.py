"""The tree keeps the shape that docs/architecture.md gives it."""

import re
from pathlib import PurePath

import pytest

from support import ROOT
from support.rust_imports import Crate

SOURCES = {path.relative_to(ROOT / "src"): path.read_text() for path in (ROOT / "src").rglob("*.rs")}


def test_each_place_uses_only_what_its_row_allows_and_that_stands_above_it():
    rows = re.findall(r"^\| `src/(\w+)\S*` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.M)
    allowed = {}
    for place, uses in rows:
        assert set(re.findall(r"`(\w+)`", uses)) <= allowed.keys(), place
        allowed[place] = {place, *re.findall(r"`(\w+)`", uses)}
    for path, source in SOURCES.items():
        if path.stem not in ("lib", "main"):
            used = set(re.findall(r"\bcrate::(\w+|\{)", source))
            assert used <= allowed[path.parts[0].removesuffix(".rs")], path
            assert "super::" * len(path.parts[: -1 if path.name == "mod.rs" else None]) not in source, path


def test_no_files_use_each_other_in_a_circle_except_through_a_parent():
    assert Crate(SOURCES).circle() == []


@pytest.mark.parametrize(
    ("first", "second", "parent", "is_circle"),
    [
        ("use super::b::B;", "use super::a::A;", "", True),
        ("use crate::top::{Own, b::{self, B}};", "fn f() { super::a::g() }", "", True),
        ("use super::B;", "use super::a::A;", "pub use b::{Other as B};", True),
        ("use super::b::B;", "use super::Own;", "use a::A;", False),
        ("use super::b::B;", "// use super::a::A;", "", False),
    ],
)
def test_the_search_for_circles_finds_them_however_they_are_written(first, second, parent, is_circle):
    files = {"lib.rs": "", "top/mod.rs": parent, "top/a.rs": first, "top/b.rs": second}
    circle = Crate({PurePath(name): source for name, source in files.items()}).circle()
    assert set(circle) == ({"top::a", "top::b"} if is_circle else set())


def test_only_db_names_a_driver():
    naming = {path.parts[0] for path, source in SOURCES.items() if re.search(r"\b(rusqlite|postgres)::", source)}
    assert naming == {"db"}


def test_each_module_opens_with_what_it_promises():
    assert [path for path, source in SOURCES.items() if not source.startswith("//! ")] == []


def test_each_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], page


def test_a_join_to_a_part_of_a_run_hides_the_runs_key_from_the_planner():
    """docs/architecture.md says why."""
    plain_join = re.compile(r"JOIN \w+ (\w+) ON \1\.run_key = \S+ AND \1\.number = \w+\.")
    assert plain_join.search("LEFT JOIN tasks t ON t.run_key = ?1 AND t.number = x.task_no")
    assert [path for path, source in SOURCES.items() if plain_join.search(source)] == []

"""The tree keeps the shape that docs/architecture.md gives it."""

import re

from support import ROOT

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

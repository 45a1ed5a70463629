"""Finds which Rust source files use which, from their `use` declarations and their paths that begin with `crate` or `super`."""

import graphlib
import re
from pathlib import PurePath

# A module is its path from the crate's root: ("store", "read", "walk").
Module = tuple[str, ...]

COMMENT = re.compile(r"^\s*//.*$", re.M)
# Tests come last in a file, and may use anything.
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod tests \{.*", re.M | re.S)
# Matches `pub use read::{Reader, window::Window};`.
USE_DECLARATION = re.compile(r"\b(pub(?:\([^)]*\))? )?use ([^;]+);")
# Matches `crate::tls::provider` in the middle of an expression.
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")
# Matches `a::{b, c as d}`, which has no other group inside it.
INNERMOST_GROUP = re.compile(r"([\w:]*)\{([^{}]*)\}")


def module_of(path: PurePath) -> Module:
    parts = path.with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def expand_groups(tree: str) -> list[str]:
    """Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`."""
    while group := INNERMOST_GROUP.search(tree):
        prefix, members = group.groups()
        paths = [prefix + member.strip() for member in members.split(",") if member.strip()]
        tree = tree[: group.start()] + ",".join(paths) + tree[group.end() :]
    return [path.strip() for path in tree.split(",")]


class Crate:
    def __init__(self, sources: dict[PurePath, str]) -> None:
        self.code: dict[Module, str] = {}
        for path, source in sources.items():
            if path.stem not in ("main", "tests"):
                self.code[module_of(path)] = COMMENT.sub("", INLINE_TESTS.sub("", source))

    def circle(self) -> list[str]:
        """Files that use each other in a circle, or none. A file's use of a module that contains it does not count."""
        uses = {}
        for module in self.code:
            uses[module] = {used for used in self.modules_used_by(module) if module[: len(used)] != used}
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            return ["::".join(module) for module in reversed(error.args[1])]
        return []

    def modules_used_by(self, module: Module) -> set[Module]:
        code = self.code[module]
        paths = INLINE_PATH.findall(USE_DECLARATION.sub("", code))
        for _, tree in USE_DECLARATION.findall(code):
            paths += expand_groups(tree)
        return {self.resolve(module, path) for path in paths}

    def resolve(self, module: Module, path: str) -> Module:
        """The module that defines what a path names. For another crate's item, it is `module` itself."""
        for segment in path.partition(" as ")[0].split("::"):
            if segment == "crate":
                module = ()
            elif segment == "super":
                module = module[:-1]
            elif (*module, segment) in self.code:
                module = (*module, segment)
            elif segment != "self":
                return self.follow_reexport(module, segment)
        return module

    def follow_reexport(self, module: Module, item: str) -> Module:
        for visibility, tree in USE_DECLARATION.findall(self.code[module]):
            for path in expand_groups(tree):
                if visibility and re.split("::| as ", path)[-1] == item and path != item:
                    return self.resolve(module, path)
        return module

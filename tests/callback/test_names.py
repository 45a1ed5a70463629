"""The callback takes the same names for secrets' as the daemon does."""

import tomllib

from playlog_callback.names import is_secret_name
from support import ROOT


def test_the_callback_knows_the_same_names_as_the_daemon():
    names = tomllib.loads((ROOT / "tests/masking/names.toml").read_text())
    assert [name for name in names["secret"] if not is_secret_name(name)] == []
    assert [name for name in names["ordinary"] if is_secret_name(name)] == []

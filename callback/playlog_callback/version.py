"""The callback's version, which is also the binary's."""

# `playlog doctor` reads this line from the installed file.
VERSION = "0.2.0"

"""Measures playlog beside its peers, on the same work and over loopback. `docs/performance.md` gives the method."""

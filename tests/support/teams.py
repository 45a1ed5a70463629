"""Clients with tokens of their own."""

from . import eventually
from .api import Api


def client(machine, daemon, db, name, *flags, scope="admin"):
    """Makes a token, and returns a client that uses it. The token's text is the client's `token`."""
    token = machine.run("token", "create", name, "--scope", scope, "--db", db, *flags).stdout.strip()
    api = Api(daemon.url, token)
    api.token = token
    eventually(lambda: Api(daemon.url).request("GET", "/runs").status == 401)
    return api


def team_admin(machine, daemon, db, team):
    return client(machine, daemon, db, f"{team}-ci", "--team", team)

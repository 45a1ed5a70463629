"""Every route that the daemon has, found so that a new one cannot be left out of a test."""

import re
from dataclasses import dataclass

from . import ROOT


@dataclass(frozen=True)
class Route:
    method: str
    # Such as /api/v1/runs/{run}.
    path: str
    # The query parameters that it documents.
    parameters: tuple = ()


def all_routes(api):
    """The API's routes come from its OpenAPI document, and the others from the files that declare them."""
    routes = [Route("GET", "/api/v1/openapi.json")]
    for path, operations in api.get("/openapi.json")["paths"].items():
        for method, operation in operations.items():
            names = [parameter["name"] for parameter in operation.get("parameters", []) if parameter["in"] == "query"]
            routes.append(Route(method.upper(), path, tuple(names)))

    # The pages come last, since one of them signs out.
    return routes + declared_routes("src/server/ara.rs") + declared_routes("src/server/pages/mod.rs")


def declared_routes(file):
    source = (ROOT / file).read_text().replace("OIDC_CALLBACK_PATH,", '"/oidc-callback",')
    declarations = re.findall(r'\.route\("([^"]+)", (.*)', source)
    assert len(declarations) == source.count(".route(")
    routes = []
    for path, handlers in declarations:
        routes += [Route(method.upper(), path) for method in re.findall(r"\b(get|post|put|patch|delete)\(", handlers)]
    return routes

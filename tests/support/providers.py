"""OpenID Connect providers on loopback: a real one, and one that can be made to answer wrongly."""

import base64
import hashlib
import json
import re
import subprocess
import time
import urllib.parse

from . import free_port
from .api import Reply
from .balancer import Server
from .environments import environment


class RealProvider:
    """oidc-provider-mock, with a button on its page for each user. `users` maps a name to its groups."""

    def __init__(self, machine, users):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [environment("provider") / "bin/oidc-provider-mock", "--port", str(port), "--require-nonce", "true"]
        for name, groups in users.items():
            command += ["--user-claims", json.dumps({"sub": name, "email": f"{name}@example.org", "groups": groups})]

        # It says this only once it holds the port.
        self.process, _ = machine.start_server(command, lambda output: f"running on {self.url}" in output)


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def openssl(*arguments, stdin=b""):
    return subprocess.run(["openssl", *arguments], input=stdin, capture_output=True, check=True).stdout


class ScriptedProvider(Server):
    """Issues ID tokens with `claims` laid over the right ones, signed with `signing_key`."""

    def __init__(self, folder):
        self.published_key = folder / "provider.key"
        self.other_key = folder / "other.key"
        for key in (self.published_key, self.other_key):
            openssl("genrsa", "-out", key, "2048")
        self.signing_key = self.published_key
        self.claims = {}
        self.user_details = {}
        self.request = None
        super().__init__(self.answer_request)

    def authorize(self, url):
        """Plays the provider's part when a browser arrives at `url`. Returns the query that it is sent back with."""
        assert url.startswith(f"{self.url}/authorize?")
        self.request = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(url).query))
        assert self.request["code_challenge_method"] == "S256"
        return {"code": "the-code", "state": self.request["state"]}

    def answer_request(self, method, path, body, headers):
        documents = {
            "/.well-known/openid-configuration": self.metadata,
            "/keys": self.keys,
            "/token": lambda: self.tokens(dict(urllib.parse.parse_qsl(body.decode()))),
            "/userinfo": lambda: {"sub": "1", **self.user_details},
        }
        document = documents[path]()
        status = 400 if "error" in document else 200
        return Reply(status, {"Content-Type": "application/json"}, json.dumps(document).encode())

    def metadata(self):
        return {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "userinfo_endpoint": f"{self.url}/userinfo",
            "jwks_uri": f"{self.url}/keys",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256", "none"],
        }

    def keys(self):
        printed = openssl("rsa", "-in", self.published_key, "-noout", "-modulus").decode()
        modulus = bytes.fromhex(re.fullmatch(r"Modulus=(\w+)\n", printed)[1])
        return {"keys": [{"kty": "RSA", "use": "sig", "n": encode(modulus), "e": "AQAB"}]}

    def tokens(self, form):
        challenge = encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        if challenge != self.request["code_challenge"] or form["code"] != "the-code":
            return {"error": "invalid_grant"}

        now = int(time.time())
        claims = {"iss": self.url, "aud": "playlog", "sub": "1", "iat": now, "exp": now + 600}
        claims |= {"nonce": self.request["nonce"], **self.claims}
        header = {"alg": "RS256" if self.signing_key else "none"}
        signed = f"{encode(json.dumps(header).encode())}.{encode(json.dumps(claims).encode())}"
        signature = b""
        if self.signing_key:
            signature = openssl("dgst", "-sha256", "-sign", self.signing_key, stdin=signed.encode())
        return {"access_token": "opaque", "token_type": "Bearer", "id_token": f"{signed}.{encode(signature)}"}

"""A certificate authority for one test, made with openssl."""

import subprocess
import uuid

NEW_KEY = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.certificate, self.key = self.make(folder.name, "-addext", "keyUsage=keyCertSign")

    def make(self, name, *options):
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        command = ["openssl", "req", *NEW_KEY, "-subj", f"/CN={name}", "-out", certificate, "-keyout", key, *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

    def issue(self, names):
        extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        return self.make(uuid.uuid4().hex, "-CA", self.certificate, "-CAkey", self.key, *extensions)

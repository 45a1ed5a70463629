"""A certificate authority for one test, made with openssl."""

import subprocess
import uuid

NEW_CERTIFICATE_OPTIONS = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]


class Authority:
    """It is what a plain `openssl req -x509` makes, and so has no key usage."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.certificate, self.key = self.new_certificate(folder.name)

    def issue(self, names):
        """Returns the paths of a signed certificate and of its key, for names such as "DNS:localhost"."""
        signer = ["-CA", self.certificate, "-CAkey", self.key]
        extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
        return self.new_certificate(uuid.uuid4().hex, *signer, *extensions)

    def new_certificate(self, name, *options):
        certificate = self.folder / f"{name}.crt"
        key = self.folder / f"{name}.key"
        outputs = ["-out", certificate, "-keyout", key]
        command = ["openssl", "req", *NEW_CERTIFICATE_OPTIONS, "-subj", f"/CN={name}", *outputs, *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

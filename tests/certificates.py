"""A certificate for the tests' own TLS servers."""

import subprocess


def self_signed(folder):
    """The paths of a certificate for the name localhost, and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    make = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=DNS:localhost"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key

"""A certificate authority of a test's own."""

import ipaddress
import uuid
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_DAY = timedelta(days=1)
_PEM = serialization.Encoding.PEM


class Authority:
    """Its certificate is the file `path`. What it issues goes into the same folder."""

    def __init__(self, folder):
        self._folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self._name = _name(f"CA {uuid.uuid4().hex}")
        self.path = self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue(self, name, password=None, encoding=_PEM):
        """The files of a certificate for this host or user, and of its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        is_address = name[0].isdigit()
        alias = x509.IPAddress(ipaddress.ip_address(name)) if is_address else x509.DNSName(name)
        certificate = self._sign(_name(name), key, x509.SubjectAlternativeName([alias]))
        lock = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
        return certificate, self._write(key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, lock))

    def revoke(self, certificate):
        """The file of a list that revokes this certificate."""
        now, serial = datetime.now(UTC), x509.load_pem_x509_certificate(certificate.read_bytes()).serial_number
        entry = x509.RevokedCertificateBuilder(serial, now - _DAY, []).build()
        revoked = x509.CertificateRevocationListBuilder(self._name, now - _DAY, now + _DAY, [], [entry])
        return self._write(revoked.sign(self._key, hashes.SHA256()).public_bytes(_PEM))

    def _sign(self, name, key, extension):
        now, serial = datetime.now(UTC), x509.random_serial_number()
        draft = x509.CertificateBuilder(self._name, name, key.public_key(), serial, now - _DAY, now + _DAY)
        signed = draft.add_extension(extension, critical=False).sign(self._key, hashes.SHA256())
        return self._write(signed.public_bytes(_PEM))

    def _write(self, content):
        path = self._folder / f"{uuid.uuid4().hex[:8]}.pem"
        path.touch(0o600)
        path.write_bytes(content)
        return path


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

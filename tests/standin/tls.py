"""A throwaway certificate authority, and a server certificate from it."""

import datetime
import ipaddress
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PROVIDER_HOSTS = ["api.anthropic.com", "api.openai.com", "chatgpt.com", "generativelanguage.googleapis.com"]
PEM = serialization.Encoding.PEM


def server_context(folder, hosts=()):
    """Leaves the authority's certificate in `folder` as ca.pem."""
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    signing_only = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    authority = _certificate("stand-in CA", ca_key, ca_key, x509.BasicConstraints(True, None), signing_only)
    names = [x509.DNSName(host) for host in ["localhost", *PROVIDER_HOSTS, *hosts]]
    names.append(x509.IPAddress(ipaddress.ip_address("127.0.0.1")))
    leaf = _certificate("stand-in", key, ca_key, x509.SubjectAlternativeName(names))
    (folder / "ca.pem").write_bytes(authority)
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(secret + leaf)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return context


def _certificate(subject, key, ca_key, *extensions):
    now = datetime.datetime.now(datetime.UTC)
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={subject}"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=stand-in CA"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=1))
        .not_valid_after(now + datetime.timedelta(days=30))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), critical=False)
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=not isinstance(extension, x509.SubjectAlternativeName))
    return builder.sign(ca_key, hashes.SHA256()).public_bytes(PEM)

"""What the gRPC listener shows to agents, and whose certificates it takes."""

import ssl
from typing import NamedTuple

import grpc

from collector.parsing.certificates import serving, trusting
from collector.sources.agents.settings import GrpcTls


class ServerCertificates(NamedTuple):
    key: bytes
    chain: bytes
    client_ca: bytes | None

    def __repr__(self) -> str:
        return "ServerCertificates(...)"

    def configuration(self) -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([(self.key, self.chain)], self.client_ca)

    def distrusts_some_of(self, earlier: "ServerCertificates") -> bool:
        return not _certificates(earlier.client_ca) <= _certificates(self.client_ca)


def read_identity(tls: GrpcTls) -> ServerCertificates:
    # gRPC takes any bytes, and fails only at a handshake.
    serving(tls, "grpc.tls")
    if tls.client_ca:
        trusting(tls.client_ca)
    return ServerCertificates(
        tls.key.read_bytes(), tls.cert.read_bytes(), tls.client_ca.read_bytes() if tls.client_ca else None
    )


def _certificates(bundle: bytes | None) -> set[bytes]:
    blocks = (bundle or b"").split(ssl.PEM_HEADER.encode())[1:]
    return {b"".join(block.partition(ssl.PEM_FOOTER.encode())[0].split()) for block in blocks}

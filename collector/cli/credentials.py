"""The TLS flags of an agent as gRPC credentials. Apart from the flags, since gRPC is slow to load."""

import argparse

import grpc

from collector.model.errors import InputError


def channel_credentials(arguments: argparse.Namespace) -> grpc.ChannelCredentials | None:
    files = (arguments.tls_ca, arguments.tls_key, arguments.tls_cert)
    if bool(arguments.tls_cert) != bool(arguments.tls_key):
        raise InputError("--tls-cert and --tls-key go together")
    return grpc.ssl_channel_credentials(*(path and path.read_bytes() for path in files)) if any(files) else None

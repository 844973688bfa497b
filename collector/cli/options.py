"""Flags that several commands share."""

import argparse
from pathlib import Path
from typing import TypeAlias

from collector.model.address import split_address
from collector.model.errors import InputError

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_collector_flags(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--collector",
        metavar="H:P",
        action="extend",
        type=_addresses,
        required=required,
        help="the collector's gRPC address; give several, in order of preference, to fail over",
    )
    parser.add_argument("--tls-ca", type=Path, metavar="F", help="use TLS, and trust this CA")
    parser.add_argument("--tls-cert", type=Path, metavar="F", help="this agent's certificate, for mutual TLS")
    parser.add_argument("--tls-key", type=Path, metavar="F", help="the key of --tls-cert")


def _addresses(text: str) -> list[str]:
    addresses = [address.strip() for address in text.split(",")]
    try:
        for address in addresses:
            split_address(address)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return addresses

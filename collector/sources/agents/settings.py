"""The `grpc` and `limits` keys of the config."""

from pathlib import Path

from pydantic import Field

from collector.model.address import DEFAULT_GRPC
from collector.parsing.documents import Address, Section, ServerTls


class GrpcTls(ServerTls):
    client_ca: Path | None = None


class GrpcSettings(Section):
    listen: Address = DEFAULT_GRPC
    tls: GrpcTls | None = None
    # By a name in a client's certificate, patterns of the devices that it may report besides its own.
    identities: dict[str, tuple[str, ...]] = Field(default_factory=dict)


class AgentLimits(Section):
    devices: int = Field(50_000, ge=1)
    ports: int = Field(500_000, ge=1)

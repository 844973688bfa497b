"""A config with every file that it names read and checked. A reload starts here, and `serve --check` ends here."""

import ssl
from collections.abc import Sequence
from dataclasses import dataclass

from collector.alerting.notify.dispatch import Destination, read_destinations
from collector.api.security import Tokens, check_exposure
from collector.daemon.roles import role_for
from collector.model.wording import plural
from collector.parsing.certificates import serving, trusting
from collector.parsing.documents import read_yaml
from collector.parsing.secrets import read_secret
from collector.service.config import Config
from collector.service.pollers import Configured, check_credentials, configured_pollers
from collector.sources.agents.identity import ServerCertificates, read_identity
from collector.sources.gnmi.targets import ReadyTarget, read_targets
from collector.topology.load import load_topology


@dataclass(frozen=True)
class Prepared:
    """What a role has no use for is empty, and its files need not exist."""

    config: Config
    tokens: Tokens
    http_tls: ssl.SSLContext | None
    grpc_tls: ServerCertificates | None
    targets: Sequence[ReadyTarget]
    pollers: Sequence[Configured]
    receivers: Sequence[Destination]


def prepare(config: Config, polled: Sequence[Configured] = ()) -> Prepared:
    """Raises InputError or OSError. It changes nothing, opens no socket, and leaves the data directory alone."""
    check_exposure(config)
    role_for(config)
    role = config.cluster.role if config.cluster else None
    has_port_side, has_fabric_side = role != "diagnoser", role != "shard"
    if config.cluster:
        from collector.daemon.cluster.broker import read_login

        read_login(config.cluster)
    if has_port_side:
        check_credentials(config)
    if has_fabric_side:
        _check_schedulers(config)
    return Prepared(
        config,
        Tokens(config.http),
        serving(config.http.tls, "http.tls") if config.http.tls else None,
        read_identity(config.grpc.tls) if has_port_side and config.grpc.tls else None,
        read_targets(config.gnmi) if has_port_side else (),
        configured_pollers(config, polled) if has_port_side else (),
        read_destinations(config.notify) if has_fabric_side else (),
    )


def check(config: Config) -> str:
    """All that a start would read. Returns what it found, in words."""
    prepared, topology = prepare(config), load_topology(config.topology)
    counts = {
        "planned link": topology.links,
        "gNMI target": prepared.targets,
        "polled source": prepared.pollers,
        "receiver": prepared.receivers,
    }
    return f"The config is valid: {', '.join(plural(len(found), noun) for noun, found in counts.items())}."


def _check_schedulers(config: Config) -> None:
    if config.kubernetes.kubeconfig:
        read_yaml(config.kubernetes.kubeconfig)
    if config.kubernetes.service_account:
        read_secret(config.kubernetes.service_account / "token")
    if config.slurm.token_file:
        read_secret(config.slurm.token_file)
    if config.slurm.ca:
        trusting(config.slurm.ca)

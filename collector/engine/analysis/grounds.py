"""Why a detector fired, as typed fields. Logic reads these, and only wording reads `evidence` by key."""

from typing import Literal, TypeAlias

from collector.engine.analysis.fault import Account
from collector.engine.ports.error_ratios import LOSSES
from collector.model.alert import Alert
from collector.model.updates import Finding

LinkSign: TypeAlias = Literal[
    "ber",
    "errors",
    "returning",
    "snapshot",
    "tail",
    "replays",
    "change",
    "level",
    "effective",
    "light",
    "tx_light",
    "like_ports",
]


class Grounds:
    """A subclass declares the figures that a detector decides by. Each keeps its default where it is not known.

    They travel between shards, and are stored with an alert, as the entries of `evidence` that have their names.
    """

    def __init__(self, case: Finding | Account | Alert) -> None:
        vars(self).update(case.evidence)


class LinkGrounds(Grounds):
    """Of `bad_link` and `link_degrading`."""

    sign: LinkSign | None = None
    pre_fec_ber: float | None = None
    baseline_ber: float | None = None
    transmitter: str | None = None  # the port that sends too little light
    crc_errors: float = 0
    bursts: int = 0  # of errors that keep returning
    quiet_for_s: float = 0  # since the last of those

    @property
    def losses(self) -> dict[str, float]:
        """By counter, for those of `LOSSES` that the port has."""
        return {name: getattr(self, name) for name in LOSSES if hasattr(self, name)}

    @property
    def is_in_bursts(self) -> bool:
        return self.sign in ("errors", "returning")

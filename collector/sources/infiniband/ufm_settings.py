"""One entry of the `ufm` key of the config, and the rules that name UFM Telemetry's columns."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import ClassVar, Literal, TypeAlias

from pydantic import Field, field_validator

from collector.model.catalogue import CATALOGUE
from collector.model.samples import MAKE_FIELDS
from collector.parsing.documents import read_yaml
from collector.sources.common.http import PolledSettings
from collector.sources.common.mapping import Rule
from collector.sources.common.polling import Poller

PowerUnit: TypeAlias = Literal["dbm", "mw"]
# The columns that say which port a row is of, and what is at its other end.
IDENTITY = (
    "node_guid",
    "port_number",
    "port_guid",
    "port_label",
    "node_description",
    "peer_guid",
    "peer_port_number",
    "peer_description",
    "module_serial",
    *MAKE_FIELDS,
)
_CODES = ("port_state", "physical_state", "width", "lane_speed", "fec_mode", "cable_type")


class UfmRule(Rule):
    texts: ClassVar[frozenset[str]] = frozenset({"timestamp", "port_type", *IDENTITY, *_CODES})

    @field_validator("name")
    @classmethod
    def _has_only_our_variable(cls, name: str) -> str:
        if "{" in name.replace("{n}", ""):
            raise ValueError("the only variable in a name is {n}")
        return name


class UfmSettings(PolledSettings):
    columns: dict[str, UfmRule] = Field(default_factory=dict)
    power_unit: PowerUnit | None = None
    node_name_map: Path | None = None

    def poller(self, source: str) -> Poller:
        from collector.sources.infiniband.ufm_poller import UfmPoller

        return UfmPoller(self, source)

    def files(self) -> tuple[Path, ...]:
        return (self.node_name_map,) if self.node_name_map else ()


def column_rules(own: Mapping[str, UfmRule]) -> list[tuple[str, UfmRule]]:
    """Each title with its rule, best first. A user's own rule for a title replaces ours."""
    replaced = {title.lower() for title in own}
    rules = []
    for title, rule in [*own.items(), *(pair for pair in _built_in() if pair[0].lower() not in replaced)]:
        for number in range(16) if "{n}" in title else (0,):
            name = rule.name.replace("{n}", str(number))
            if name in CATALOGUE or name in UfmRule.texts:
                rules.append((title.replace("{n}", str(number)), rule.model_copy(update={"name": name})))
    return rules


@cache
def _built_in() -> list[tuple[str, UfmRule]]:
    entries = read_yaml(Path(__file__).with_name("ufm_columns.yaml"))
    return [(title, UfmRule.model_validate(rule)) for title, rule in entries.items()]

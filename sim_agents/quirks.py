"""The ways in which a real site differs from a clean one. Each is off by default."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from collector.model.samples import MAX_INTERVAL_S, MIN_INTERVAL_S
from collector.parsing.documents import Section

any_case = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class Quirks(Section):
    # Of the hardware
    wide_ber: bool = False
    warm_when_busy: bool = False
    shared_modules: bool = False
    link_retry: bool = False
    control_discards: bool = False
    sensor_error_db: float = Field(0, ge=0, le=3)
    storage_adapters: bool = False
    two_generations: bool = False
    virtual_machines: bool = False
    # Of the traffic
    one_connection: bool = False
    pfc_only: bool = False
    # Of the telemetry
    settings: bool = False
    retransmissions: bool = False
    ber_since_clear: bool = False
    refresh_s: float | None = Field(None, ge=MIN_INTERVAL_S, le=MAX_INTERVAL_S)
    reporting: Annotated[Literal["all", "hosts", "switches"], any_case] = "all"
    topology: Annotated[Literal["exact", "wrong", "discovered", "none"], any_case] = "exact"
    clocks: Annotated[Literal["known", "estimated", "wrong"], any_case] = "known"

    @property
    def states_settings(self) -> bool:
        """Only their settings tell the sorts of host apart."""
        return self.settings or self.storage_adapters or self.two_generations or self.virtual_machines

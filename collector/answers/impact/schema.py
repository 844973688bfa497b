"""The parts of the answer. Importing this loads no pandas."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

MOST_LISTED = 100
Blame = Literal["yes", "no", "unknown"]
Lack = Literal["unwatched", "ignored", "no_counters", "stuck_counter", "unseen_switch", "no_agent", "blind_detector"]


class Examined(BaseModel):
    nodes: int
    links: int = Field(description="Those of the nodes")
    uplinks: int = Field(description="Those of their leaves, if the job's traffic can cross them")


@dataclass(frozen=True, slots=True)
class JobHarm:
    proves_harm: Annotated[bool, Field(description="If not, it is only a suspect, which rules out `no`")]
    text: str
    device: str
    port: str | None
    alert_id: str | None = None


class JobEvent(BaseModel):
    device: str
    port: str | None
    peer_device: str | None
    peer_port: str | None
    on_own_link: bool = Field(description="At a node of the job or on its cable, and not further along the path")
    kind: str = Field(description="As in a port's history")
    time: datetime
    until: datetime
    count: int = Field(description="Seconds, for `pause` and `unwatched`")
    detail: str


class Unseen(BaseModel):
    kind: Lack
    text: str
    devices: list[str] = Field(description=f"The first {MOST_LISTED}")
    device_count: int
    rules_out_no: bool
    since: datetime | None = Field(description="The start of the first gap")
    until: datetime | None = Field(description="The end of the last")

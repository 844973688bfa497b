"""The parts of the answer. Importing this loads no pandas."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

MOST_LISTED = 100
Blame = Literal["yes", "no", "unknown"]
Lack = Literal["unwatched", "ignored", "no_counters", "stuck_counter", "unseen_switch", "no_agent", "blind_detector"]
Misplacing = Literal["idle_rail", "crosses_rails", "crosses_spines"]


class Examined(BaseModel):
    nodes: int
    links: int = Field(description="Those of the nodes")
    uplinks: int = Field(description="Those of their leaves, if the job's traffic can cross them")


class JobHarm(BaseModel):
    proves_harm: bool = Field(description="If not, it is only a suspect, which rules out `no`")
    text: str
    device: str
    port: str | None
    alert_id: str | None
    began_with_it: bool = Field(description="It began as the job slowed or stopped")
    gpu_hours_lost: float | None = Field(description="While it held. Null for a suspect, and where it cannot be told")


class JobSuspect(BaseModel):
    device: str
    port: str | None
    reason: str


class Placement(BaseModel):
    kind: Misplacing
    text: str
    devices: list[str] = Field(description=f"The first {MOST_LISTED}")
    device_count: int


class JobVerdict(BaseModel):
    """What every form of the question answers."""

    verdict: Blame
    reason: str
    suspects: list[JobSuspect] = Field(description="Each place that speaks against the network, the likeliest first")
    slowdown: float | None = Field(
        description="The costliest lasting fall in pace, from 0 to 1, as estimated from traffic. Null if not known"
    )
    slowdown_since: datetime | None
    slowdown_until: datetime | None = Field(description="Null if it lasts to the end of the period")
    gpu_hours_lost: float | None = Field(description="To all the slowdowns of the period")
    gpus: int = Field(description="One for each adapter that carried traffic")
    stopped_at: datetime | None = Field(description="When the nodes' traffic ceased")
    pace: str = Field(description="These figures in words, or why there are none")
    placement: list[Placement] = Field(description="Where the job's place in the fabric costs it")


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

"""The answer, as the API describes it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from collector.api.schemas import AlertSchema, JobName

MOST_LISTED = 100
Blame = Literal["yes", "no", "unknown"]
Lack = Literal["unwatched", "ignored", "no_counters", "stuck_counter", "unseen_switch", "no_agent", "blind_detector"]


class JudgedJob(JobName):
    started_at: datetime
    ended_at: datetime | None


class Examined(BaseModel):
    nodes: int
    links: int = Field(description="Those of the nodes")
    uplinks: int = Field(description="Those of their leaves, if the job's traffic can cross them")


class JobFinding(BaseModel):
    proves_harm: bool = Field(description="If not, it is only a suspect, which rules out `no`")
    text: str
    alert_id: str | None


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


class Impact(BaseModel):
    network_at_fault: Blame
    reason: str
    job: JudgedJob | None
    since: datetime
    until: datetime
    unwatched: list[str] = Field(description=f"The first {MOST_LISTED} nodes that were not watched throughout")
    alerts: list[AlertSchema] = Field(description=f"The newest {MOST_LISTED} that touched the nodes or their paths")
    examined: Examined
    findings: list[JobFinding] = Field(description="What speaks against the network, the weightiest first")
    findings_left_out: int
    events: list[JobEvent] = Field(description="Of the worst ports, the worst first. Close ones are given as one")
    places_left_out: int = Field(description="Ports and devices that have events too")
    unseen: list[Unseen]

"""The shapes that several routes share, for validation and the OpenAPI document."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from collector.model.alert import Severity, State
from collector.model.samples import MAX_NAME_LENGTH

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Time = Annotated[str, Field(max_length=64)]
Health = Literal["ok", "warning", "critical", "unknown"]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Problem(BaseModel):
    detail: str


_MEANINGS = {
    400: "The request is not valid",
    401: "A token is needed",
    403: "Not allowed",
    404: "No such thing",
    503: "The change could not be saved, too many long queries are waiting, or this diagnoser is on standby",
}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    code: {"model": Problem, "description": text} for code, text in _MEANINGS.items()
}


class Place(BaseModel):
    device: str
    port: str | None


class Ends(BaseModel):
    device: str
    port: str
    peer_device: str | None
    peer_port: str | None


class FaultyPlaceSchema(Place):
    peer_device: str | None
    peer_port: str | None
    ongoing: bool = Field(description="False once this place has recovered")
    rack: str | None
    peer_rack: str | None


class JobName(BaseModel):
    id: str
    name: str
    user: str


class CostToJob(BaseModel):
    id: str
    gpu_hours_lost: float


class Drain(BaseModel):
    advice: Literal["take_out", "drain_host", "keep", "already_out", "unknown"]
    safe: bool | None = Field(description="Whether the link can be taken out now")
    headline: str = Field("", description="The advice in a few words")
    reason: str
    capacity_left: float | None = Field(description="Share of the switch's like links that would remain")
    capped: bool = Field(description="Advice was withheld because the fabric-wide cap was reached")
    hosts: list[str] = Field(description="The hosts to drain")
    over_cap: list[str] = Field([], description="The hosts that are unfit too, and stay in service because of the cap")


class Acknowledged(BaseModel):
    at: datetime
    by: str
    note: str


class FaultStretch(BaseModel):
    since: datetime
    until: datetime | None = Field(description="Null until the fault is seen to be gone")
    severity: Severity
    places: list[int] = Field(description="The positions in `faulty` of those that had the fault then")
    affected: int = Field(description="How many of `affected`, from the first, it had reached by then")


class Reopening(BaseModel):
    resolved_at: datetime
    resolution: str | None
    reopened_at: datetime


class AlertName(BaseModel):
    id: str
    kind: str
    summary: str


class AlertSchema(BaseModel):
    id: str
    incident_id: str = Field(description="It stays the same when a graver kind, or a revised root, takes over")
    superseded_by: str | None = Field(description="The alert that took over")
    kind: str = Field(description="Each has a runbook")
    severity: Severity = Field(
        description="Critical while traffic is lost or stalled, unless the config sets it. Once resolved, its worst"
    )
    state: State
    stale: bool = Field(description="The fault can be neither seen nor ruled out, since its telemetry stopped")
    clearing: bool = Field(False, description="The fault no longer shows, and the alert waits out its hold time")
    device: str
    port: str | None
    peer_device: str | None
    peer_port: str | None
    started_at: datetime = Field(description="The estimated onset")
    detected_at: datetime = Field(description="The time of the sample that made it fire")
    resolved_at: datetime | None
    resolution: str | None = Field(description="Why the alert ended")
    stretches: list[FaultStretch] = Field([], description="When its fault held, oldest first")
    reopenings: list[Reopening] = Field([], description="The last 20 times that it had ended and was reopened")
    cause: str | None = Field(description="The kind's runbook lists its causes")
    summary: str
    action: str = Field(description="The remedy")
    cost: str | None = Field(description="What following `action` does to running jobs")
    undo: str | None = Field(description="How to take the remedy back")
    evidence: dict[str, Any] = Field(description="The numbers behind the alert, which differ by kind")
    affected: list[Place] = Field(description="Other places that have the fault or suffer from it, the worst first")
    faulty: list[FaultyPlaceSchema] = Field(
        description="The places that have the fault. The rest of `affected` are victims"
    )
    fabric: str | None
    rack: str | None
    module_serial: str | None
    peer_rack: str | None
    peer_module_serial: str | None
    hosts: list[str] = Field(description="Those whose traffic it may touch")
    jobs: list[JobName] = Field(description="Those that ran on these hosts meanwhile")
    gpu_hours_lost: float | None = Field(
        None, description="By those jobs to this fault, as estimated from their traffic. Null if it is not known"
    )
    job_costs: list[CostToJob] = Field([], description="The jobs whose part in that is known, the costliest first")
    drain: Drain | None = Field(description="Whether the link or the host should be taken out now")
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    acknowledgement_note: str | None
    acknowledgements: list[Acknowledged] = Field(
        [], description="All of them; the fields above repeat the last, until it reopens"
    )
    silenced_by: list[str]
    runbook_url: str

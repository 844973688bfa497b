"""The answer about a job's log. Importing this loads neither pyarrow nor pandas."""

from datetime import datetime

from pydantic import BaseModel, Field

from collector.answers.impact.schema import Blame


class QuotedLine(BaseModel):
    file: str
    line: int
    text: str


class LogSuspect(BaseModel):
    device: str | None = Field(description="A host, or its address. Null where the log does not name it")
    port: str | None
    rank: int | None
    reason: str
    lines: list[QuotedLine] = Field(description="Those that speak against it")


class LogExtent(BaseModel):
    files: int
    lines: int
    hosts: int
    ranks: int | None


class CollectorView(BaseModel):
    network_at_fault: Blame = Field(description="By the collector's own records")
    reason: str
    since: datetime
    until: datetime


class LogVerdict(BaseModel):
    verdict: Blame = Field(description="`yes` is the network or its settings; `no` is a first failure elsewhere")
    cause: str = Field(description="The kind of the first failure; `none` if the log shows none")
    reason: str
    action: str | None
    failed_at: datetime | None
    suspects: list[LogSuspect] = Field(description="The likeliest first")
    notes: list[str] = Field(description="What else the log shows, and what could not be read or asked")
    read: LogExtent
    collector: CollectorView | None = Field(description="Null if none was asked, or none answered")

"""Jobs from Slurm's accounting, which knows those that no poll saw."""

import asyncio
import re
import uuid

from pydantic import ValidationError

from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.sources.common.programs import output_of
from collector.sources.jobs.slurm import SLURM_ID, ListedJob, jobs_of

_FIELDS = ("Partition", "JobIDRaw", "JobID", "User", "Start", "End", "NodeList", "JobName")
_PART = re.compile(r"([0-9]+)([_+])([0-9]+)")
_NO_TIME = ("Unknown", "None")
_TIMEOUT_S = 15.0
_AT_ONCE = 2  # any reader of the API can ask, and slurmdbd serves the whole cluster


class AccountingFailed(Exception):
    """Whether there was such a job is not known."""


class Accounting:
    def __init__(self, command: tuple[str, ...]) -> None:
        self._command, self._turns = command, asyncio.Semaphore(_AT_ONCE)

    async def jobs(self, job_id: str, now: float) -> list[Job]:
        """The job with its tasks or parts, under each of their ids."""
        if not (self._command and SLURM_ID.fullmatch(job_id)):
            return []
        # sacct prints a job's name as it is, so a known delimiter would let a name pass for further rows.
        delimiter = uuid.uuid4().hex
        flags = ["--noheader", "--parsable2", "--allocations", "--allusers", f"--delimiter={delimiter}"]
        flags += [f"--format={','.join(_FIELDS)}", f"--jobs={job_id}"]
        try:
            async with asyncio.timeout(_TIMEOUT_S), self._turns:
                content = await output_of([*self._command, *flags], SLURM_TIME_FORMAT="%s")
            return await asyncio.to_thread(_parse, content, delimiter, now)
        except TimeoutError:
            raise AccountingFailed(f"sacct gave no answer about job {job_id} within {_TIMEOUT_S:g} s") from None
        except (InputError, OSError) as error:
            if "accounting storage is disabled" in str(error):
                return []
            raise AccountingFailed(f"job {job_id} could not be looked up: {error}") from None


def _parse(content: bytes, delimiter: str, now: float) -> list[Job]:
    # A line without the delimiter is the rest of a name.
    rows = [line.split(delimiter) for line in content.decode(errors="replace").split("\n") if delimiter in line]
    if any(len(row) != len(_FIELDS) for row in rows):
        raise InputError("sacct did not print the columns that it was asked for")
    try:
        # Until it has heard of a job's start, slurmdbd keeps a stand-in, with no partition and only the first node.
        return jobs_of([_listed(*row) for partition, *row in rows if partition], now)
    except ValidationError:
        raise InputError("sacct did not print Unix times; a wrapper must pass on SLURM_TIME_FORMAT=%s") from None


def _listed(raw_id: str, shown_id: str, user: str, start: str, end: str, nodes: str, name: str) -> ListedJob:
    fields = {
        "job_id": raw_id,
        "name": name,
        "user_name": user,
        "job_state": "RUNNING" if end in _NO_TIME else "COMPLETED",
        "nodes": None if nodes == "None assigned" else nodes,
        "start_time": None if start in _NO_TIME else start,
        "end_time": None if end in _NO_TIME else end,
    }
    if part := _PART.fullmatch(shown_id):
        names = ("array_job_id", "array_task_id") if part[2] == "_" else ("het_job_id", "het_job_offset")
        fields |= dict(zip(names, (part[1], part[3]), strict=True))
    return ListedJob.model_validate(fields)

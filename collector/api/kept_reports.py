"""Reports as they were judged. Judging again could differ even over the same period: a report that ends now also
looks at the present, and backlogs, repairs and cabling change what is known of the past.
"""

import asyncio
import uuid
from typing import NamedTuple

from collector.answers.report import CableReport

KEPT_FOR_S = 8 * 3600
MOST_KEPT, MOST_KEPT_CABLES = 32, 200_000


class KeptReport(NamedTuple):
    report: CableReport
    judged_at: float
    expiry: asyncio.TimerHandle


class KeptReports:
    """For the event loop. The oldest go first, and the newest stays whatever its size."""

    def __init__(self) -> None:
        self._by_id: dict[str, KeptReport] = {}

    def keep(self, report: CableReport, judged_at: float) -> str:
        report_id = uuid.uuid4().hex
        expiry = asyncio.get_running_loop().call_later(KEPT_FOR_S, self._by_id.pop, report_id)
        self._by_id[report_id] = KeptReport(report, judged_at, expiry)
        while len(self._by_id) > MOST_KEPT or (len(self._by_id) > 1 and self._cables() > MOST_KEPT_CABLES):
            self._by_id.pop(next(iter(self._by_id))).expiry.cancel()
        return report_id

    def find(self, report_id: str) -> KeptReport | None:
        return self._by_id.get(report_id)

    def _cables(self) -> int:
        return sum(sum(each.report.counts.values()) for each in self._by_id.values())

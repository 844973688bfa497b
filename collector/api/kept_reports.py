"""Reports as they were judged. Judging again could differ even over the same period: a report that ends now also
looks at the present, and backlogs, repairs and cabling change what is known of the past.
"""

import asyncio
import uuid

from collector.answers.report import CableReport

KEPT_FOR_S = 8 * 3600
MOST_KEPT, MOST_KEPT_CABLES = 32, 200_000


class KeptReports:
    """For the event loop. The oldest go first, and the newest stays whatever its size."""

    def __init__(self) -> None:
        self._by_id: dict[str, tuple[CableReport, asyncio.TimerHandle]] = {}

    def keep(self, report: CableReport) -> str:
        report_id = uuid.uuid4().hex
        self._by_id[report_id] = report, asyncio.get_running_loop().call_later(KEPT_FOR_S, self._by_id.pop, report_id)
        while len(self._by_id) > MOST_KEPT or (len(self._by_id) > 1 and self._cables() > MOST_KEPT_CABLES):
            _, expiry = self._by_id.pop(next(iter(self._by_id)))
            expiry.cancel()
        return report_id

    def find(self, report_id: str) -> CableReport | None:
        return self._by_id[report_id][0] if report_id in self._by_id else None

    def _cables(self) -> int:
        return sum(sum(report.counts.values()) for report, _ in self._by_id.values())

"""What is wrong with the daemon itself, for /readyz and the metrics."""

import logging

log = logging.getLogger(__name__)

SHOWN_FOR_S = 600.0


class ComponentHealth:
    def __init__(self) -> None:
        self.problems: dict[str, str | None] = {}
        self._failed_at: dict[str, float] = {}

    def report(self, component: str, problem: str | None) -> None:
        """None says that the component works. Only a change is logged."""
        before = self.problems.get(component)
        self.problems[component] = problem
        if problem and problem != before:
            log.error("%s: %s", component, problem)
        elif before and not problem:
            log.info("%s works again", component)

    def report_attempt(self, component: str, problem: str | None, now: float) -> None:
        """For work that is tried many times a second: a failure stays in view for long enough to be scraped."""
        if problem:
            self._failed_at[component] = now
        if problem or component not in self._failed_at or abs(now - self._failed_at[component]) > SHOWN_FOR_S:
            self.report(component, problem)

"""What is wrong with the daemon itself, for /readyz and the metrics."""

import logging

log = logging.getLogger(__name__)


class Health:
    def __init__(self) -> None:
        self.problems: dict[str, str | None] = {}

    def report(self, component: str, problem: str | None) -> None:
        """None says that the component works. Only a change is logged."""
        before = self.problems.get(component)
        self.problems[component] = problem
        if problem and problem != before:
            log.error("%s: %s", component, problem)
        elif before and not problem:
            log.info("%s works again", component)

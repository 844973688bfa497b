import asyncio
import shutil

import pytest
from hypothesis import settings

from tests.support import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="treat a skipped test as a failure")


def pytest_collection_modifyitems(config, items):
    if not SHARED.is_dir():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("shared")])
        items[:] = [item for item in items if not item.get_closest_marker("shared")]
    for item in items:
        missing = [name for mark in item.iter_markers("needs") for name in mark.args if not shutil.which(name)]
        if missing:
            item.add_marker(pytest.mark.skip(reason=f"not installed: {', '.join(missing)}"))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


class LoopOfOneTest(asyncio.SelectorEventLoop):
    """gRPC has one poller for all the loops of a process. What completes for an earlier test's loop after that has
    closed raises in whichever loop runs next, and says nothing about this test."""

    def call_exception_handler(self, context):
        is_from_poller = "PollerCompletionQueue._handle_events" in context["message"]
        if not (is_from_poller and str(context.get("exception")) == "Event loop is closed"):
            super().call_exception_handler(context)


@pytest.fixture
def anyio_backend():
    return "asyncio", {"loop_factory": LoopOfOneTest}

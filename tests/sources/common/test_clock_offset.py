import time

import pytest

from collector.sources.common.clock_offset import SLEW, ClockOffset
from collector.sources.prometheus.server_clock import OnServerClock
from collector.sources.prometheus.settings import PrometheusSettings
from tests.daemon.processes import plain_device, plain_report
from tests.webhook import Webhook


@pytest.mark.parametrize("rate", [-SLEW, SLEW])
@pytest.mark.parametrize("interval_s", [1, 60])
def test_the_estimate_keeps_up_with_a_clock_that_is_being_corrected(rate, interval_s):
    offset = ClockOffset()
    for sent_at in range(0, 900, interval_s):
        assert offset.note(sent_at, sent_at * (1 + rate)) == pytest.approx(sent_at * rate, abs=2.01)


def test_messages_that_were_held_up_do_not_pass_for_a_wrong_clock():
    offset = ClockOffset()
    assert {offset.note(sent_at, 100 if 0 < sent_at < 100 else sent_at) for sent_at in range(0, 200, 10)} == {0}


@pytest.mark.anyio
@pytest.mark.parametrize("error_s", [-3600, 0, 3600])
async def test_a_prometheus_is_asked_for_its_own_present(error_s):
    class Poller:
        interval_s = 30

        async def poll(self, now):
            return [plain_report(plain_device("leaf1"), now)]

    with Webhook() as server:
        began = time.time()
        [report] = await OnServerClock(Poller(), PrometheusSettings(url=server.url)).poll(began + error_s)
    slack_s = 1 + time.time() - began
    assert report.time == pytest.approx(began, abs=slack_s)
    assert report.time + report.clock_offset == pytest.approx(began + error_s, abs=0.01)

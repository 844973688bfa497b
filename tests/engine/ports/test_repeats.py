import pytest

from collector.engine.ports.stage import PortStage
from collector.model.samples import Column, Declaration, Port, Report
from collector.model.updates import SIGNAL
from tests.rig import START, Rig, warm

PER_S = {"tx_bytes": 25e9, "fec_corrected_bits": 425e3, "pfc_rx_pause_us_p3": 3e5}
LEVELS = {"tx_utilization": 0.5, "pre_fec_ber": 1e-6, "paused": 0.3}


class Scraper:
    """Reads a one-port device every 10 s."""

    def __init__(self, *counters):
        columns = tuple(map(Column, ("oper_up", "speed_gbps", *counters)))
        self.declaration = Declaration("leaf", (Port("swp1"),), columns, 10)
        self.stage, self.time, self.updates = PortStage([]), 0, []

    def read(self, **values):
        """Returns whether the reading was passed on."""
        self.time += 10
        row = {"oper_up": 1, "speed_gbps": 400} | {name: int(value) for name, value in values.items()}
        (update,) = self.stage.step([Report.from_values(self.declaration, START + self.time, [row])], START + self.time)
        self.updates += [update] if update.declarations else []
        return bool(update.declarations)

    def cached(self, reads, refresh_s, stale=tuple(PER_S)):
        for _ in range(reads):
            now = self.time + 1000
            ages = {name: now // refresh_s * refresh_s if name in stale else now for name in PER_S}
            self.read(**{name: PER_S[name] * age for name, age in ages.items()})
        return self

    def signal(self, name, last=1):
        return [float(update.summary[SIGNAL[name], 0]) for update in self.updates[-last:]]


@pytest.mark.parametrize(("refresh_s", "declared_s"), [(15, 20), (25, 30), (30, 30), (120, 120)])
def test_rates_are_taken_over_the_time_between_refreshes(refresh_s, declared_s):
    scraper = Scraper(*PER_S).cached(14 * refresh_s // 10, refresh_s)
    for name, level in LEVELS.items():
        assert scraper.signal(name, 4) == pytest.approx([level] * 4, rel=0.05)
    assert scraper.updates[-1].declarations[0].interval_s == declared_s
    assert 0 not in scraper.signal("pre_fec_ber", 1000)


def test_an_exporter_that_stops_caching_gets_its_own_interval_back():
    assert Scraper(*PER_S).cached(20, 30).cached(8, 10).updates[-1].declarations[0].interval_s == 10


@pytest.mark.parametrize("stale", PER_S)
def test_some_counters_may_be_refreshed_less_often_than_the_rest(stale):
    scraper = Scraper(*PER_S).cached(30, 50, [stale])
    for name, level in LEVELS.items():
        assert scraper.signal(name, 10) == pytest.approx([level] * 10, rel=0.01)


@pytest.mark.parametrize(("every", "paused_us"), [(9, 1e7), (3, 1e3)])
def test_pauses_that_return_seldom_or_are_slight_are_taken_as_they_come(every, paused_us):
    scraper = Scraper(*PER_S)
    for step in range(5 * every + 1):
        scraper.read(tx_bytes=step * 1e11, pfc_rx_pause_us_p3=step // every * paused_us)
    assert scraper.signal("paused", 2) == pytest.approx([0, paused_us / 1e7])


def test_a_port_that_falls_idle_is_believed_at_the_second_reading():
    scraper = Scraper("tx_bytes")
    assert all(scraper.read(tx_bytes=min(step, 5) * 1e11) for step in range(8))
    assert scraper.signal("tx_utilization", 3) == pytest.approx([0.2, 0.2, 0])
    assert all(scraper.read(tx_bytes=5e11) for _ in range(70))


def test_the_hellos_of_an_idle_link_are_no_slow_exporter():
    scraper = Scraper("tx_bytes")
    assert all(scraper.read(tx_bytes=step // 3 * 200) for step in range(20))


def test_a_stalled_port_is_believed_at_once():
    scraper = Scraper(*PER_S)
    for step in range(7):
        scraper.read(tx_bytes=min(step, 5) * 1e11, pfc_rx_pause_us_p3=max(step - 5, 0) * 1e7)
    assert scraper.signal("tx_utilization") + scraper.signal("paused") == [0, 1]


def test_a_device_whose_links_go_down_is_not_frozen():
    scraper = Scraper(*PER_S).cached(6, 10)
    totals = {name: rate * (scraper.time + 1000) for name, rate in PER_S.items()}
    assert all(scraper.read(oper_up=0, **totals) for _ in range(10))


@pytest.mark.parametrize(("counter", "passed_on"), [("fec_bin_0", False), ("fec_corrected_bits", True)])
def test_only_a_counter_that_cannot_stand_still_shows_a_device_to_be_frozen_from_the_start(counter, passed_on):
    scraper = Scraper(counter)
    assert [scraper.read(**{counter: 10**9}) for _ in range(65)][-1] == passed_on


def cache(rig, reads, spoil=lambda reports: None):
    """From now on, the rig's devices refresh at every so many reads."""
    fresh, held = rig.reports, []

    def reports():
        latest = fresh()
        if not held or round((rig.now - START) / rig.interval) % reads == 0:
            spoil(latest)
            held[:] = latest
        return [Report(each.declaration, rig.now, each.values, each.present) for each in held]

    rig.reports = reports
    return rig


def test_repeats_hide_no_bad_link_and_invent_no_storm_or_silence():
    rig = cache(Rig(), 6).run(240)
    rig.pause("gpu1 mlx5_0", 0.1)
    rig.ber("leaf1 swp1", 1e-4)
    assert rig.run(300).seen == ["bad_link leaf1 swp1"]
    assert rig.only.evidence["pre_fec_ber"] == pytest.approx(1e-4)


def test_a_bad_read_that_is_repeated_is_still_one_bad_read():
    def spoil(reports):
        if rig.now == START + 300:
            reports[0].values[0, 3:] = 0

    rig = cache(Rig(), 6, spoil)
    rig.bump("gpu0 mlx5_0", link_downs=50)
    assert rig.run(480).seen == []


def test_devices_that_only_repeat_themselves_are_silent():
    rig = cache(warm(detectors={"device_silent": {"together": 2}}), 10**6)
    assert [each.split()[0] for each in rig.run(70).seen] == ["device_silent"]


def test_the_first_refresh_gives_no_rate_since_the_age_of_the_first_reading_is_unknown():
    scraper = Scraper(*PER_S).cached(9, 30)
    assert not any(load > 0.51 for load in scraper.signal("tx_utilization", 9))


def test_a_job_that_starts_on_an_idle_device_is_spread_over_the_time_between_refreshes():
    scraper = Scraper("tx_bytes")
    for step in range(16):
        scraper.read(tx_bytes=step // 3 * 200 + (step == 15) * 3e11)
    assert scraper.signal("tx_utilization") == pytest.approx([0.2])


def test_a_repeat_is_known_for_one_also_after_an_idle_device_was_cleared():
    scraper = Scraper("tx_bytes")
    for total in (9e12, 9e12, 0, 0, 0, 1e11, 1e11, 6e11):
        scraper.read(tx_bytes=total)
    assert scraper.signal("tx_utilization") == pytest.approx([0.5])


def test_a_stray_zero_on_a_port_that_has_always_been_idle_invents_no_pause():
    scraper = Scraper("tx_bytes", "pfc_rx_pause_us_p3")
    for total in (4e6, 4e6, 4e6, 0, 4e6, 4e6):
        scraper.read(tx_bytes=total * 1e6, pfc_rx_pause_us_p3=total)
    assert not any(share > 0 for share in scraper.signal("paused", last=6))


def test_a_blank_first_reading_invents_no_pause():
    scraper = Scraper("tx_bytes", "pfc_rx_pause_us_p3")
    for total in (0, 4e6):
        scraper.read(tx_bytes=total * 1e9, pfc_rx_pause_us_p3=total)
    assert not scraper.signal("paused")[0] > 0

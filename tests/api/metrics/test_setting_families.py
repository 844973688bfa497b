from prometheus_client.parser import text_string_to_metric_families

from collector.api.metrics.settings import SettingsSnapshot
from tests.setting_fleet import NEW, USUAL, Judged, adapters, fleet, one


def series(devices):
    judged = Judged(devices)
    text = "".join(SettingsSnapshot(judged.scene, judged.engine.diagnoser).render())
    found = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {" ".join(sample.labels.values()): sample.value for sample in found}


def test_a_device_counts_once_for_a_setting_by_its_worst_port_and_unread_is_not_agreed():
    changed = {f"gpu{n}": adapters(firmware=NEW) for n in range(4)}
    found = series(fleet(**changed, gpu6=one("mlx5_2", mtu=1500), gpu7=adapters(mtu=None)))
    assert [found[f"mtu {state}"] for state in ("wrong", "split", "agreed", "unread")] == [1, 0, 6, 1]
    assert [found[f"firmware {each}"] for each in ("split", NEW, USUAL)] == [8, 4, 4]


def test_the_series_do_not_grow_with_the_fleet_or_its_values():
    small, large = (
        series({f"gpu{n}": adapters(1, firmware=f'1."{n}', mtu=1000 + n) for n in range(size)}) for size in (10, 40)
    )
    assert len(small) == len(large)

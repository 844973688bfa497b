from collector.answers.fleet_settings import split_in_words
from tests.setting_fleet import NEW, USUAL, Judged, adapters, fleet, one


def mixed_fleet():
    return Judged(fleet(4, gpu0=adapters(firmware=NEW), gpu1=adapters(firmware=NEW), gpu3=one("mlx5_2", mtu=1500)))


def test_wrong_settings_come_first_and_split_ones_next():
    rows = mixed_fleet().view(most_named=1)
    assert [(row["setting"], row["state"]) for row in rows] == [
        ("mtu", "wrong"),
        ("firmware", "split"),
        ("link_layer", "agreed"),
    ]
    assert rows[0]["values"] == [
        {"value": "1500", "places": 1, "wrong_places": 1, "count": 1, "devices": ["gpu3"]}
        | {
            "reason": "like hosts have 9000",
            "action": "On gpu3, run `ip link set dev $(ls /sys/class/infiniband/mlx5_2/device/net) mtu 9000`.",
            "alert_id": None,
        },
        {"value": "9000", "places": 15, "wrong_places": 0, "count": 4, "devices": ["gpu0"]},
    ]


def test_a_split_names_the_hosts_on_each_side():
    assert split_in_words(mixed_fleet().view()[1]) == (
        "The firmware differs among like adapters (MT4129, MT_838), and none is to blame:"
        f" {NEW} on 2 devices (gpu0, gpu1); {USUAL} on 2 devices (gpu2, gpu3)."
    )


def test_a_setting_with_nothing_to_compare_it_with_is_not_called_agreed():
    assert {row["state"] for row in Judged({"gpu0": adapters(2)}).view()} == {"not_judged"}

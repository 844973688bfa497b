import pytest

from tests.toy_fabric import BAD, toy_fabric

pytestmark = pytest.mark.slow


def advice(fabric):
    return {(each["device"], each["port"]): each["drain"] for each in fabric.collector.alerts(state="firing")}


def spoil_in_turn(fabric, *ports):
    """Far enough apart not to look like one shared part."""
    for port in ports:
        fabric.set(*port, BAD)
        fabric.play(120)


def test_three_of_four_bad_uplinks_are_not_all_taken_out(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        spoil_in_turn(fabric, ("leaf1", "up1"), ("spine2", "down1"), ("leaf1", "up3"))
        assert {port: (each["advice"], each["capacity_left"]) for port, each in advice(fabric).items()} == {
            ("leaf1", "up1"): ("take_out", 0.75),
            ("spine2", "down1"): ("take_out", 0.5),
            ("leaf1", "up3"): ("keep", 0.25),
        }


def test_three_uplinks_that_share_a_bad_part_count_as_three(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        for port in ("up1", "up2", "up3"):
            fabric.set("leaf1", port, BAD)
        fabric.play(60)
        (drain,) = advice(fabric).values()
        assert (drain["advice"], drain["safe"], drain["capacity_left"]) == ("keep", False, 0.25)


def test_advice_is_withdrawn_when_other_uplinks_go_down(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        spoil_in_turn(fabric, ("leaf1", "up1"))
        assert advice(fabric)["leaf1", "up1"]["safe"]
        fabric.set("leaf1", "up2", {"admin_up": 0, "oper_up": 0})
        fabric.set("leaf1", "up4", {"oper_up": 0})
        fabric.play(60)
        assert [advice(fabric)["leaf1", port]["advice"] for port in ("up1", "up4")] == ["keep", "already_out"]


def test_advice_on_links_is_capped_for_the_whole_fabric(tmp_path):
    with toy_fabric(tmp_path, {"drain": {"always_allowed": 1}}) as fabric:
        spoil_in_turn(fabric, ("leaf1", "up1"), ("leaf2", "up3"))
        first, second = advice(fabric)["leaf1", "up1"], advice(fabric)["leaf2", "up3"]
        assert (first["advice"], second["advice"], second["capped"]) == ("take_out", "keep", True)


def test_a_part_that_hosts_share_drains_each_of_them(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        for port in ("swp1", "swp2", "swp3"):
            fabric.set("leaf1", port, BAD)
        fabric.play(60)
        (drain,) = advice(fabric).values()
        assert (drain["advice"], drain["hosts"]) == ("drain_host", ["gpu01", "gpu02", "gpu03"])


def test_nothing_is_safe_while_no_device_reports(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        spoil_in_turn(fabric, ("leaf1", "up1"))
        for _ in range(6):
            fabric.collector.advance(10)
        drain = advice(fabric)["leaf1", "up1"]
        assert (drain["advice"], drain["safe"]) == ("unknown", None)
        fabric.play(30)
        assert advice(fabric)["leaf1", "up1"]["safe"]


def test_links_that_nobody_reports_are_not_counted_on_to_carry_the_load(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        spoil_in_turn(fabric, ("spine1", "down1"))
        fabric.silent = {"leaf1", "spine2"}
        fabric.play(60)
        drain = advice(fabric)["spine1", "down1"]
        assert (drain["advice"], drain["capacity_left"]) == ("take_out", 0.5)
        fabric.silent.add("spine3")
        fabric.play(60)
        drain = advice(fabric)["spine1", "down1"]
        assert (drain["advice"], drain["safe"]) == ("unknown", None)

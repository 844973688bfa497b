"""A module found by its serial, and the fleet's failures."""

import json

import pytest

from collector.model.samples import Make
from tests.service.repairs.bench import FAR, NEAR, SETTLE_S, Bench
from tests.support import fabricwatch

YEAR_S = 365.25 * 86_400
OTHER = Make("OTHER CO", "B-1", "7")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """The near module is replaced in vain, and then the far one, which cures the link. Two stops leave a gap."""
    with Bench(tmp_path_factory.mktemp("data")) as bench:
        bench.fit(FAR, "BAD/1", OTHER)
        for port in ("leaf1 swp11", "leaf1 swp12"):
            bench.fit(port, "TWIN", Make("OTHER CO", "TWIN-800"))
        bench.spoil()
        bench.fit(NEAR, "SPARE-1")
        bench.run(SETTLE_S + 30).rig.heal()
        bench.fit(FAR, "SPARE-2")
        bench.run(200).restart(down_s=1000)
        yield bench.run(100)


@pytest.mark.slow
def test_a_pulled_module_has_its_place_its_time_and_its_evidence(bench):
    module = bench.get("modules/leaf0-swp11")
    (installation,) = module["stays"]
    assert (module["serial"], module["part_number"], module["fitted"]) == ("LEAF0-SWP11", "AX-400", False)
    assert (installation["device"], installation["port"], installation["replaced_by"]) == ("leaf0", "swp11", "SPARE-1")
    assert (
        installation["until"] == installation["repairs"][0]["at"] and installation["repairs"][0]["status"] == "reopened"
    )
    assert [alert["kind"] for alert in installation["alerts"]] == ["bad_link"]
    assert installation["worst"]["ber"] == pytest.approx(1e-4, rel=0.05)
    assert bench.http.get("/api/v1/modules/NEVER").status_code == 404


def test_the_module_that_cured_a_fault_is_not_charged_with_it(bench):
    (installation,) = bench.get("modules/SPARE-2")["stays"]
    assert (installation["until"], installation["alerts"], installation["errors"]) == (None, [], 0)


def test_a_failure_is_counted_for_the_part_whose_replacement_cured_the_link(bench):
    parts = bench.get("failures")["parts"]
    counts = [(part["part_number"], part["modules"], part["replaced"], part["failures"]) for part in parts]
    assert counts == [("B-1", 1, 1, 1), ("AX-400", 31, 1, 0), ("TWIN-800", 1, 0, 0)]
    assert parts[0]["failures_per_module_year"] == pytest.approx(YEAR_S / 240)
    # The exact bounds for one failure and for none are 4.744 and 2.996.
    bounds = [part["at_most_per_module_year"] * part["module_years"] for part in parts[:2]]
    assert bounds == pytest.approx([4.744, 2.996], rel=0.01)


def test_module_years_leave_out_unwatched_time_and_count_a_twin_port_module_once(bench):
    twin = bench.get("failures")["parts"][-1]
    assert twin["module_years"] * YEAR_S == pytest.approx(430 + 90)


def test_a_cable_is_a_repeat_offender_once_a_repair_has_not_held(bench):
    (cable,) = bench.get("failures")["offenders"]
    assert (cable["port"], cable["incidents"], cable["repairs"], cable["reopened"]) == ("swp11", 1, 2, 1)
    assert bench.get("failures", since="2m")["offenders"] == []


@pytest.mark.slow
def test_the_commands_show_them(bench):
    def repairs(*words):
        result = fabricwatch("repairs", *words, "--http", bench.collector.url)
        return result.stdout if result.returncode == 0 else (result.returncode, result.stderr)

    assert "OTHER CO B-1, firmware 7" in (module := repairs("module", "BAD/1")) and "replaced by SPARE-2" in module
    assert NEAR in (fleet := repairs("fleet")) and "OTHER CO B-1" in fleet
    made = json.loads(repairs("record", "gpu0", "mlx5_0", "Replaced-Cable", "--ticket", "T-9", "--json"))
    assert (made["action"], made["peer_device"]) == ("replaced_cable", "leaf0")
    assert "T-9" in repairs("list", "--device", "leaf0", "--port", "swp1", "--status", "soaking")
    assert repairs("withdraw", made["id"]) == ""
    status, message = repairs("withdraw", made["id"])
    assert status == 2 and "no such repair" in message

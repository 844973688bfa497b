import pytest

from tests.inspecting import faults_in, inspect_files
from tests.roce_outputs import LINK_LOCAL_GIDS, SHIFTED_GIDS, USUAL_GIDS, devinfo, fleet, show_gids

PIN = "NCCL_IB_GID_INDEX=3\n"
WITH_IPV6 = LINK_LOCAL_GIDS | {2: ("fe80::2", 1), 3: ("fe80::2", 2)} | SHIFTED_GIDS


@pytest.mark.parametrize("tool", [show_gids, devinfo])
@pytest.mark.parametrize(("table", "found"), [(SHIFTED_GIDS, "nothing"), (WITH_IPV6, "link-local/v2")])
def test_a_gid_that_moved_from_the_pinned_index_is_named_with_its_new_index(tmp_path, tool, table, found):
    reply = inspect_files(tmp_path, fleet(PIN + tool(USUAL_GIDS, USUAL_GIDS), gpu2=PIN + tool(USUAL_GIDS, table)))
    assert faults_in(reply) == [("misconfigured", "gid", "gpu2", "mlx5_1")]
    assert f"{found} at index 3" in reply["faults"][0]["summary"]
    assert reply["faults"][0]["evidence"]["right_index"] == 5


@pytest.mark.parametrize("pin", [PIN, ""])
def test_a_lost_address_is_one_fault_whether_or_not_an_index_is_pinned(tmp_path, pin):
    files = fleet(pin + show_gids(USUAL_GIDS, USUAL_GIDS), gpu1=pin + show_gids(LINK_LOCAL_GIDS, USUAL_GIDS))
    assert faults_in(inspect_files(tmp_path, files)) == [("misconfigured", "gid", "gpu1", "mlx5_0")]


def test_a_whole_fleet_that_pins_an_empty_slot_is_one_fault(tmp_path):
    reply = inspect_files(tmp_path, fleet(PIN + show_gids(SHIFTED_GIDS)))
    assert [(each["cause"], each["evidence"]["devices"]) for each in reply["faults"]] == [("gid", 4)]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        pytest.param(show_gids(USUAL_GIDS), show_gids(SHIFTED_GIDS), id="nothing is pinned"),
        pytest.param(PIN + show_gids(USUAL_GIDS), "NCCL_IB_GID_INDEX=5\n" + show_gids(SHIFTED_GIDS), id="its own pin"),
        pytest.param(PIN + show_gids(USUAL_GIDS), "NCCL_IB_GID_INDEX=-1\n" + show_gids(SHIFTED_GIDS), id="unpinned"),
        pytest.param(*["NCCL_IB_GID_INDEX=1\n" + show_gids(LINK_LOCAL_GIDS)] * 2, id="a link-local fabric"),
        pytest.param(*[PIN + show_gids(USUAL_GIDS, LINK_LOCAL_GIDS)] * 2, id="a spare port"),
        pytest.param(*[f"NCCL_IB_HCA=^mlx5_1\n{PIN}{show_gids(USUAL_GIDS, SHIFTED_GIDS)}"] * 2, id="left out"),
        pytest.param(*[f"NCCL_IB_HCA==mlx5_0:1\n{PIN}{show_gids(USUAL_GIDS, SHIFTED_GIDS)}"] * 2, id="not listed"),
        pytest.param(*[PIN + show_gids({0: USUAL_GIDS[0]})] * 2, id="InfiniBand"),
        pytest.param(PIN + show_gids(USUAL_GIDS), PIN + show_gids(USUAL_GIDS).rsplit("\n", 2)[0], id="cut short"),
        pytest.param(PIN + show_gids(USUAL_GIDS), PIN + show_gids(USUAL_GIDS).rsplit("\n", 3)[0], id="cut shorter"),
        pytest.param(
            show_gids(USUAL_GIDS).replace("1  \tv1\tens0", "1 v1 net1").replace("1  \tv2\tens0", "1 v2 net1"),
            show_gids(LINK_LOCAL_GIDS),
            id="no container runs on it",
        ),
    ],
)
def test_gids_that_may_differ_raise_nothing(tmp_path, usual, odd):
    assert faults_in(inspect_files(tmp_path, fleet(usual, gpu2=odd))) == []

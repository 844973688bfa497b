from pathlib import Path

import pytest

from collector.sources.common.programs import ToolError
from collector.sources.hosts.subnet.queries import ManagerQueries
from collector.sources.hosts.sysfs import Nic
from tests.harness import Clock
from tests.inspecting import faults_in, inspect_files, inspect_paths
from tests.support import SHARED

SILENCE = "ibwarn: [7] mad_rpc: _do_madrpc failed; dport (Lid 1)\nsminfo: iberror: failed: query"
DENIED = "ibwarn: [7] can't open UMAD port\nsminfo: iberror: failed: Failed to open '(null)' port '0'"
POLL_FAILED = "sm_mad_ctrl_send_err_cb: ERR 3113: MAD completed in error (IB_TIMEOUT): SubnGet(SMInfo), attr_mod 0x0"
START, MASTER, STANDBY, UP = "OpenSM 3.3.24", "Entering MASTER state", "Entering STANDBY state", "SUBNET UP"
OTHER_KEY = "Found remote SM (0,1) with non-matching sm_key"


def answer(lid, state=3):
    return f"sminfo: sm lid {lid} sm guid 0x{lid}0, activity count 5 priority 14 state {state} SMINFO_X"


def ibstat(*ports):
    """Each is a state and a manager's LID."""
    return "".join(
        f"CA 'mlx5_{at}'\n\tCA type: MT4129\n\tPort 1:\n\t\tState: {state}\n"
        f"\t\tPhysical state: {'Polling' if state == 'Down' else 'LinkUp'}\n"
        f"\t\tRate: 400\n\t\tSM lid: {lid}\n\t\tLink layer: InfiniBand\n"
        for at, (state, lid) in enumerate(ports)
    )


def records(*states):
    return "".join(
        f"SMInfoRecord dump:\n\t\tRID\n\t\tLID.......{lid}\n"
        f"\t\tSMInfo dump:\n\t\tGUID......0x{lid:016x}\n\t\tSMState...{state}\n"
        for lid, state in enumerate(states, 1)
    )


def port_info(lid, state):
    return f"Lid:.......4\nSMLid:.....{lid}\nLinkState:.....{state}\nPhysLinkState:....LinkUp"


def log(*lines):
    return "".join(f"Mar 09 06:00:{at:02} 037319 [AF1D8740] 0x80 -> {line}\n" for at, line in enumerate(lines))


def typed(*runs):
    return "".join(f"root@gpu7:~# {command}\n{output}\n" for command, output in zip(runs[::2], runs[1::2], strict=True))


ACTIVE = ibstat(("Active", 1))
CASES = {
    "healthy": (typed("ibstat", ACTIVE, "sminfo", answer(1)), None),
    "dead": (typed("ibstat", ACTIVE, "sudo sminfo 2>&1", SILENCE), "none"),
    "dead, alone": (SILENCE, "none"),
    "back": (typed("sminfo", SILENCE, "sminfo", answer(1)), None),
    "not the master": (typed("sminfo", answer(1, 1)), "none"),
    "denied": (typed("ibstat", ACTIVE, "sminfo", DENIED), None),
    "asked through a dead link": (typed("ibstat", ibstat(("Down", 1)), "sminfo", SILENCE), None),
    "a standby by its address": (typed("sminfo 3", answer(3, 2)), None),
    "nobody at an address": (typed("sminfo -C mlx5_0 9", SILENCE), None),
    "failover": (typed("sminfo", answer(1), "sminfo", answer(3)), "failover"),
    "failover in ibstat": (typed("ibstat", ACTIVE, "ibstat", ibstat(("Active", 3))), "failover"),
    "two subnets": (typed("sminfo -C mlx5_0", answer(1), "sminfo -C mlx5_1 -P 1", answer(3)), None),
    "two subnets in a loop": (typed("for d in $(ibstat -l); do sminfo -C $d; done", f"{answer(1)}\n{answer(3)}"), None),
    "two subnets in ibstat": (ibstat(("Active", 1), ("Active", 3)), None),
    "another port's subnet": (typed("ibstat mlx5_0", ACTIVE, "sminfo", answer(3)), None),
    "two masters asked": (typed("sminfo 1", answer(1), "sminfo 3", answer(3)), "several_masters"),
    "two masters listed": (records(3, 2, 3), "several_masters"),
    "a standby listed": (records(3, 2), None),
    "never managed": (ibstat(("Initializing", 0), ("Initializing", 0)), "none"),
    "left out": (ibstat(("Active", 1), ("Initializing", 0)), "not_initialised"),
    "armed": (typed("smpquery -D portinfo 0", port_info(1, "Armed")), "not_initialised"),
    "portinfo": (port_info(1, "Active"), None),
    "rdma link": (
        "link mlx5_0/1 subnet_prefix fe80::0 lid 65535 sm_lid 0 lmc 0 state INIT physical_state LINK_UP",
        "none",
    ),
    "a virtual function": (ibstat(("Active", 1), ("Down", 1)).replace("Polling", "LinkUp"), "not_initialised"),
    "log": (log(START, MASTER, UP, UP), None),
    "took over": (log(START, STANDBY, POLL_FAILED, MASTER, UP), "failover"),
    "took over, and started anew": (log(START, STANDBY, POLL_FAILED, MASTER, START, MASTER, UP), None),
    "handed over at its start": (log(START, STANDBY, MASTER, UP), None),
    "stopped": (log(START, MASTER, UP, "Exiting SM"), "none"),
    "a standby stopped": (log(START, STANDBY, "Exiting SM"), None),
    "failing": (log(START, MASTER, "Errors during initialization"), "not_initialised"),
    "failed once": (log(START, MASTER, "Errors during initialization", UP), None),
    "other key": (log(START, OTHER_KEY, MASTER, UP), "several_masters"),
    "other key has gone": (log(START, OTHER_KEY, MASTER, UP, UP), None),
    "syslog": ("Mar  9 06:00:01 gpu7 OpenSM[81]: SM port is down", "none"),
}


@pytest.mark.parametrize("case", CASES)
def test_saved_output_shows_the_fault_and_its_look_alikes_none(tmp_path, case):
    text, cause = CASES[case]
    faults = faults_in(inspect_files(tmp_path, {"gpu7/out.txt": text}))
    assert [each[:3] for each in faults] == [("subnet_manager", cause, "gpu7")] * bool(cause)


def test_a_query_that_was_denied_is_not_seen(tmp_path):
    assert "usually root" in str(inspect_files(tmp_path, {"out.txt": CASES["denied"][0]})["not_seen"])


def test_a_stopped_master_is_no_fault_beside_the_log_of_one_that_runs(tmp_path):
    assert faults_in(inspect_files(tmp_path, {"sm1/log": CASES["stopped"][0], "sm2/log": CASES["log"][0]})) == []


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({}, None),
        ({"state": "2: INIT", "sm_lid": "0x0", "pkeys/0": "0x7fff"}, ("subnet_manager", "none")),
        ({"state": "1: DOWN", "sm_lid": "0x11"}, ("subnet_manager", "not_initialised")),
        ({"pkeys/0": "0x7fff"}, ("misconfigured", "pkey")),
        ({"pkeys/0": "0x7fff", "pkeys/1": "0x8005"}, None),
        ({"pkeys/0": "0x7fff", "link_layer": "Ethernet", "sm_lid": "0x0"}, None),
    ],
)
def test_sysfs_shows_a_waiting_port_and_a_limited_member(tmp_path, files, fault):
    port = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": "InfiniBand", "sm_lid": "0x1"}
    port |= {"pkeys/0": "0xffff", "pkeys/1": "0x0000", "rate": "400 Gb/sec (4X NDR)"} | files
    reply = inspect_files(
        tmp_path, {f"gpu7/sys/class/infiniband/mlx5_0/ports/1/{name}": text for name, text in port.items()}
    )
    assert faults_in(reply) == ([(*fault, "gpu7", "mlx5_0")] if fault else [])


@pytest.mark.parametrize(
    "text",
    [
        typed("smpquery -D -C mlx5_0 pkeys 0", "   0: 0x7fff 0x0000 0x0000\n8 pkeys capacity for this port"),
        typed("cat /sys/class/infiniband/mlx5_0/ports/1/pkeys/0", "0x7fff"),
    ],
)
def test_a_limited_member_shows_in_pasted_output(tmp_path, text):
    assert faults_in(inspect_files(tmp_path, {"out.txt": text})) == [("misconfigured", "pkey", "gpu7", "mlx5_0")]


class Subnet:
    """It stands in for the programs, and lets them have options only."""

    def __init__(self):
        self.asked, self.sminfo, self.has_master = [], answer(1), True

    def find(self, name):
        return name

    def run(self, program, *arguments):
        assert all(each.startswith("-") for each in arguments)
        self.asked.append((program, arguments[0]))
        if program == "saquery" and not self.has_master:
            raise ToolError("Query SA failed: Connection timed out")
        if program == "sminfo" and "iberror" in self.sminfo:
            raise ToolError(self.sminfo)
        return self.sminfo


class Agent:
    def __init__(self):
        self.subnet, self.clock = Subnet(), Clock(0)
        self.queries = ManagerQueries(clock=self.clock)
        self.lids = {Nic(f"mlx5_{at}", Path(f"mlx5_{at}/ports/1")): "1" for at in range(8)}

    def after(self, minutes):
        self.subnet.asked.clear()
        for _ in range(minutes):
            self.clock.now += 60
            answers = self.queries.answers(self.subnet, self.lids)
        return [each.state for each in answers.values()]


def test_an_agent_asks_once_in_five_minutes_through_its_ports_in_turn():
    agent = Agent()
    assert agent.after(40) == ["master"] * 8
    assert agent.subnet.asked == [("sminfo", f"--Ca=mlx5_{at}") for at in range(8)]


def test_an_agent_asks_a_silent_manager_once_a_minute_and_soon_sees_it_return():
    agent = Agent()
    agent.subnet.sminfo, agent.subnet.has_master = SILENCE, False
    assert agent.after(40) == ["silent"] * 8
    assert [program for program, _ in agent.subnet.asked] == ["sminfo", "saquery"] * 40
    agent.subnet.sminfo = answer(1)
    assert agent.after(1) == ["master"]


def test_an_answer_is_forgotten_when_the_port_gets_another_manager():
    agent = Agent()
    assert agent.after(1) == ["master"]
    agent.lids = dict.fromkeys(agent.lids, "3")
    assert agent.after(1) == []


@pytest.mark.parametrize(("said", "states"), [(SILENCE, ["master"]), (DENIED, [])], ids=["an M_Key", "no privilege"])
def test_a_query_that_is_refused_is_no_dead_master(said, states):
    agent = Agent()
    agent.subnet.sminfo = said
    assert (agent.after(1), "umad" in agent.queries.problem) == (states, not states)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("captures", "cause"),
    [
        ("hosts/three-hosts/node*", "none"),
        ("hosts/sminfo-master.txt", None),
        ("hosts/subnet-manager/[2s]*", None),
        *((f"hosts/subnet-manager/{number}*", "none") for number in (1, 3, 5)),
        ("logs/opensm-first*", None),
        ("logs/opensm-standby*", "failover"),
        ("logs/opensm-*", "failover"),
    ],
)
def test_the_public_captures(captures, cause):
    faults = faults_in(inspect_paths(*sorted((SHARED / "data").glob(captures))))
    assert [each[:2] for each in faults if each[1] != "firmware"] == [("subnet_manager", cause)] * bool(cause)


@pytest.mark.shared
def test_the_public_readings_before_and_after_a_failover(tmp_path):
    files = {f"gpu7/{path.name}": path.read_bytes() for path in (SHARED / "data/hosts/subnet-manager").glob("[234]*")}
    (fault,) = inspect_files(tmp_path, files)["faults"]
    assert (fault["cause"], fault["evidence"]["other_lid"], fault["evidence"]["manager_lid"]) == ("failover", 1, 3)

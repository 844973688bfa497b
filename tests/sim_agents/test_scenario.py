import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from sim_agents.faults import FAULTS
from sim_agents.scenario import EXAMPLES, PlannedFault, Scenario, load_scenario, parse_scenario
from tests.support import ROOT


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_runs(name):
    scenario = load_scenario(name)
    simulation = scenario.simulation()
    assert [fault.name for fault in simulation.faults] == [each.fault for each in scenario.faults]
    assert simulation.step()


def test_a_file_from_windows_in_other_letter_case_means_the_same(tmp_path):
    text = "\ufeffworkload: MoE\r\nwithout:\r\nfaults:\r\n- {fault: Stuck NIC, device: GPU002, port: MLX5_1}\r\n"
    (tmp_path / "s.yaml").write_bytes(text.encode())
    assert load_scenario(tmp_path / "s.yaml").simulation().faults[0].place == ("gpu002", "mlx5_1")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "a scenario is a mapping"),
        ("version: 2", "version"),
        ("fabrik: small", "did you mean fabric"),
        ("interval_s: 0", "interval_s"),
        ("workload: gossip", "choose from allreduce"),
        ("faults: [{fault: incast, at: 5}]", "faults.0.at: unknown key; did you mean at_s"),
        ("faults: [{fault: incast}, {fault: incast, device: gpu001}]", "faults.1: incast needs a switch port"),
    ],
)
def test_a_bad_scenario_names_the_key_and_the_cause(tmp_path, text, reason):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=reason):
        load_scenario(tmp_path / "s.yaml").simulation()


values = st.none() | st.booleans() | st.integers(0, 60) | st.floats() | st.sampled_from(["moe", "leaf01", "swp1", ""])
faults = st.fixed_dictionaries(
    {"fault": st.sampled_from(list(FAULTS))}, optional=dict.fromkeys(list(PlannedFault.model_fields)[1:], values)
)
plausible = st.fixed_dictionaries({"fault": st.sampled_from(list(FAULTS)), "severity": st.floats(0, 1)})


@given(
    st.dictionaries(st.sampled_from(list(Scenario.model_fields)), values, max_size=1),
    st.lists(plausible, max_size=6) | st.lists(faults, max_size=2),
)
def test_any_scenario_runs_or_is_refused(settings, planned):
    with contextlib.suppress(InputError):
        simulation = parse_scenario({"fabric": "small", "faults": planned} | settings, "s").simulation()
        simulation.step()
        assert all((rise >= 0).all() for rise in simulation.last.rises.values())


def test_the_manual_lists_every_example_and_key():
    manual = (ROOT / "docs/simulator.md").read_text()
    names = [*EXAMPLES, *Scenario.model_fields, *PlannedFault.model_fields]
    assert [name for name in names if f"`{name}`" not in manual] == []

import argparse
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.cli import topology_plan
from collector.model.errors import InputError
from collector.topology.designs import plan_fabric


def plan(capsys, flags):
    parser = argparse.ArgumentParser()
    topology_plan.register(parser.add_subparsers())
    arguments = parser.parse_args(["plan", *flags.split()])
    arguments.run(arguments)
    return capsys.readouterr().out


def test_a_fat_tree_of_512_gpus(capsys):
    document = json.loads(plan(capsys, "--design fat-tree --gpus 512 --json"))
    expected = {"leaves": 16, "spines": 8, "switches": 24, "links": 1024, "optics_kw": 12.3, "oversubscription": 1}
    assert document == expected | {"cores": 0}


def test_rails_with_a_thin_spine(capsys):
    flags = "--design rail --gpus 512 --radix 72 --uplinks 8 --spines 2"
    expected = {"leaves": 8, "spines": 2, "switches": 10, "links": 576, "optics_kw": 6.9, "oversubscription": 8}
    assert json.loads(plan(capsys, f"{flags} --json")) == expected | {"cores": 0}
    assert plan(capsys, flags).split()[-3:] == ["6.9", "kW", "8:1"]


def test_a_full_three_tier_fat_tree_has_the_textbook_size():
    radix = 16
    full = plan_fabric("fat-tree", radix**3 // 4, radix)
    assert (full.switches, full.cores, full.links) == (5 * radix**2 // 4, radix**2 // 4, 3 * radix**3 // 4)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("fat-tree", 512, 64, 32, 2), "need 512 spine ports"),
        (("fat-tree", 512, 64, 64), "1 to 63 uplinks"),
        (("fat-tree", 512, 64, 4, 8), "cannot reach 8 spines"),
        (("fat-tree", 1025, 16), "three tiers are not enough"),
        (("rail", 100), "multiple of 8"),
        (("rail", 0), "number of GPUs"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused_with_the_reason(arguments, reason):
    with pytest.raises(InputError, match=reason):
        plan_fabric(*arguments)


@given(
    st.sampled_from(["fat-tree", "rail"]),
    st.integers(-1, 1000).map(lambda hosts: 8 * hosts),
    st.integers(0, 128),
    st.none() | st.integers(-1, 64),
    st.none() | st.integers(-1, 64),
)
def test_every_accepted_plan_has_a_port_for_each_cable_end(design, gpus, radix, uplinks, spines):
    try:
        accepted = plan_fabric(design, gpus, radix, uplinks, spines)
    except InputError:
        return
    assert 2 * accepted.links - gpus <= accepted.switches * radix

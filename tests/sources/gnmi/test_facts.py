from dataclasses import replace

import pytest

from collector.model.facts import DeviceFacts
from tests.sources.gnmi.targets import SWP1, T0, Switch, subscribed, until
from tests.sources.gnmi.test_platforms import UP, config_of, report_of, switch

LOSSLESS = {"mtu": "9100", "pfc": "3", "dscp_map": "0-25:0 26:3 27-63:0", "ecn_dscps": "26"}


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("platform", "names", "more"),
    [("sonic", list(LOSSLESS), {"trust": "dscp", "fec_mode": "rs"}), ("cumulus", ["mtu"], {"fec_mode": "rs"})],
)
async def test_a_simulated_switch_gives_its_settings_and_their_changes(platform, names, more):
    def stating(time, values):
        facts = DeviceFacts({("Ethernet0", name): value for name, value in values.items()})
        return replace(report_of({"Ethernet0": UP | {"fec": 544}}, time, interval_s=1), facts=facts)

    def has_come(values):
        wanted = {name: values[name] for name in names} | more
        facts = reports[-1].facts if reports else None
        return facts and {name: value for (_, name), value in facts.settings.items()} == wanted

    now = T0
    async with (
        switch(platform, stating(T0, LOSSLESS)) as targets,
        subscribed(config_of(targets), clock=lambda: now) as (_, reports),
    ):
        await until(lambda: has_come(LOSSLESS))
        changed = LOSSLESS | {"mtu": "1500", "pfc": "off"}
        targets.publish(stating(now := T0 + 1, changed))
        await until(lambda: has_come(changed))


def test_openconfig_s_classifier_groups_and_profiles_give_the_dscps_that_are_marked():
    def term(number, group, **condition):
        return {
            "id": number,
            "conditions": {"ipv4": {"state": condition}},
            "actions": {"state": {"target-group": group}},
        }

    port = {
        "interface-id": "swp1",
        "input": {"classifiers": {"classifier": [{"type": "IPV4", "state": {"name": "in"}}]}},
        "output": {"queues": {"queue": [{"name": "q3", "state": {"queue-management-profile": "mark"}}]}},
    }
    terms = [term("1", "roce", **{"dscp-set": [24, 26]}), term("2", "rest", dscp=0)]
    profile = {"name": "mark", "wred": {"uniform": {"state": {"enable-ecn": True}}}}
    qos = {
        "interfaces": {"interface": [port]},
        "classifiers": {"classifier": [{"name": "in", "terms": {"term": terms}}]},
        "forwarding-groups": {"forwarding-group": [{"name": "roce", "state": {"output-queue": "q3"}}]},
        "queue-management-profiles": {"queue-management-profile": [profile]},
    }
    ethernet = {"fec-mode": "openconfig-if-ethernet:FEC_FC", "enable-flow-control": False}
    target = Switch().send(SWP1, {"state": {"oper-status": "UP", "mtu": 9216}, "ethernet/state": ethernet})
    facts = target.send("/", {"qos": qos}).report().facts
    assert {name: value for (_, name), value in facts.settings.items()} == {
        "mtu": "9216",
        "fec_mode": "baser",
        "global_pause": "off",
        "trust": "dscp",
        "ecn_dscps": "24,26",
    }
    assert target.send(SWP1, {"state/description": "uplink"}, T0 + 10).report(T0 + 10).facts is facts

"""Agents are authorised and seated by one identity."""

import pytest

from collector.engine import Engine
from collector.model.lateness import DEFAULT_SILENCE
from collector.model.samples import Declaration, Port, Report
from collector.sources.agents.admission import Admission, Refusal
from collector.sources.agents.settings import AgentLimits
from collector.topology.graph import Device, Link, Topology
from tests.rig import START, at

EAST, WEST = "gpu1.east.example", "gpu1.west.example"


class Site:
    def __init__(self, planned=(), grants=None, gnmi=()):
        links = [Link(at(f"{name} eth0"), at(f"leaf1 swp{number}")) for number, name in enumerate(planned)]
        self.engine = Engine(topology=Topology({name: Device(name) for name in (*planned, "leaf1")}, links))
        self.admission = Admission(
            AgentLimits(), grants or {}, gnmi, self.engine.ports.devices.is_planned, DEFAULT_SILENCE
        )
        self.fabric, self.now = self.engine.diagnoser.stage.fabric, START

    def report(self, device, *certified, aliases=(), after_s=60):
        """The name that the agent is seated under, or the reason for which it is refused."""
        self.now += after_s
        try:
            declaration = Declaration(device, (Port("eth0"),), (), aliases=aliases)
            declaration = self.admission.identify(declaration, list(certified) or None)
            self.admission.claim(declaration, "", object(), self.now)
        except Refusal as refusal:
            return refusal.reason
        self.engine.step([Report.from_values(declaration, self.now, [{}])], self.now)
        return declaration.device

    def planned_as(self, device):
        planned = self.fabric.node(device).planned
        return planned and planned.name


@pytest.mark.parametrize("aliases", [(), (WEST,)])
def test_a_short_name_does_not_reach_a_planned_namesake(aliases):
    site = Site([WEST])
    assert site.report("gpu1", EAST, aliases=aliases) == "gpu1"
    assert site.planned_as("gpu1") is None and site.fabric.node(WEST).declaration is None


@pytest.mark.parametrize("planned", ["gpu1.dc2.example", "gpu1.dc-1.example", "gpu01.west.example"])
def test_a_host_of_another_domain_is_not_taken_for_a_typo_in_the_plan(planned):
    site = Site([planned])
    assert site.report("gpu1", "gpu1.dc1.example") == "gpu1"
    assert site.planned_as("gpu1") is None


def test_two_hosts_that_report_one_short_name_each_get_their_own_place():
    site = Site([EAST, WEST])
    assert [site.report("gpu1", name, after_s=1) for name in (EAST, WEST)] == ["gpu1", WEST]
    assert [site.report("gpu1", name) for name in (WEST, EAST)] == [WEST, "gpu1"]
    assert [site.planned_as(name) for name in ("gpu1", WEST)] == [EAST, WEST]


@pytest.mark.parametrize("planned", ["gpu1", EAST])
@pytest.mark.parametrize("certified", [[EAST], ["gpu1"], ["gpu1", "gpu1.ipmi.example", EAST]])
def test_a_host_may_report_its_short_name(planned, certified):
    site = Site([planned])
    assert (site.report("gpu1", *certified), site.planned_as("gpu1")) == ("gpu1", planned)


def test_one_certificate_makes_one_device():
    site = Site()
    spellings = ["gpu1", "GPU1", "gpu1.", "gpu1...", " gpu1", "gpu1.east", EAST, EAST.upper() + "."]
    assert {site.report(each, EAST) for each in spellings} == {"gpu1"}
    assert list(site.admission.registrations) == list(site.engine.ports.devices.reporters) == ["gpu1"]


def test_a_short_certificate_does_not_reach_a_seat_with_a_domain():
    site = Site(grants={"relay": ("gpu?",)})
    site.report(EAST, EAST)
    assert [site.report("gpu1", "gpu1"), site.report("gpu1", "relay")] == ["identity", "identity"]


def test_a_certified_agent_may_not_use_anothers_name_as_an_alias():
    site = Site(["gpu2"])
    site.report("gpu1", EAST, aliases=("gpu2", "0x2c90300a1b2c3"))
    assert site.fabric.node("gpu2").declaration is None and site.fabric.node("0x2c90300a1b2c3").name == "gpu1"


def test_a_grant_frees_a_short_name_from_the_certificates_domain():
    site = Site([WEST], grants={EAST: ("gpu1",)})
    assert (site.report("GPU1", EAST), site.planned_as("gpu1")) == ("GPU1", WEST)


def test_another_spelling_does_not_get_a_seat_that_is_in_use():
    site = Site()
    assert [site.report(name, after_s=1) for name in ("gpu1", "GPU1", EAST)] == ["gpu1", "conflict", "conflict"]


def test_a_gnmi_target_is_reserved_under_every_spelling():
    site = Site(gnmi=[EAST])
    assert {site.report(name) for name in ("gpu1", "GPU1.", EAST + ".")} == {"conflict"}
    assert site.report(WEST) == WEST

"""The shipped HealthCheckProgram, between a real collector and a real Slurm."""

import shlex

import pytest

from tests.deploy.shipped import DEPLOY, output
from tests.slurm import NODES, needs_slurm, running_slurm
from tests.support import FABRICWATCH, ROOT
from tests.toy_fabric import BAD, toy_fabric

pytestmark = needs_slurm


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with running_slurm(tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def fabric(slurm, tmp_path, request):
    install(slurm, f'exec {shlex.join(FABRICWATCH)} "$@"')
    with toy_fabric(tmp_path, {"repairs": {"soak_s": 100}} | getattr(request, "param", {})) as fabric:
        yield fabric
    for node in NODES:
        if standing(slurm, node)[0] != "idle":
            update(slurm, node, "State=RESUME")


def install(slurm, script):
    (slurm.bin / "fabricwatch").write_text(f"#!/bin/sh\n{script}\n")
    (slurm.bin / "fabricwatch").chmod(0o755)


def update(slurm, node, *changes):
    slurm.run("scontrol", "update", f"NodeName={node}", *changes)


def standing(slurm, node):
    state, reason = slurm.run("sinfo", "-hN", f"--nodes={node}", "--format=%T|%E").splitlines()[0].split("|")
    return state.rstrip("*"), reason


def hook(slurm, fabric, node):
    flags = f"--http {fabric.collector.url} --timeout 60"
    path = f"{slurm.bin}:/usr/sbin:/sbin"
    environment = {"PATH": path, "SLURMD_NODENAME": node, "CHECK_FLAGS": flags}
    output(DEPLOY / "slurm/fabricwatch-health-check", env=environment, cwd=ROOT)
    return standing(slurm, node)


def test_a_node_is_drained_on_advice_and_resumed_once_its_link_is_verified(slurm, fabric):
    fabric.set("leaf1", "swp1", BAD)
    fabric.play(50)
    state, reason = drained = hook(slurm, fabric, "gpu01")
    assert state == "drained" and fabric.get("check", node="gpu01")["reason"][:100] in reason
    assert hook(slurm, fabric, "gpu02") == ("idle", "none")

    fabric.set("leaf1", "swp1", {})
    fabric.play(340)
    assert fabric.get("check", node="gpu01")["status"] == "healthy"
    assert hook(slurm, fabric, "gpu01") == drained
    fabric.silent = {"gpu01"}
    fabric.play(120)
    assert hook(slurm, fabric, "gpu01") == drained
    fabric.silent = set()
    fabric.play(100)
    assert hook(slurm, fabric, "gpu01") == ("idle", "none")


def test_what_somebody_else_took_out_or_took_over_is_left_alone(slurm, fabric):
    update(slurm, "gpu01", "State=DRAIN", "Reason=bad DIMM")
    update(slurm, "gpu02", "State=DOWN", "Reason=no power")
    for port in ("swp1", "swp2", "swp3"):
        fabric.set("leaf1", port, BAD)
    fabric.play(50)
    assert {fabric.get("check", node=node)["status"] for node in NODES} == {"unhealthy"}
    kept = hook(slurm, fabric, "gpu03")[1] + " keep for the vendor"
    update(slurm, "gpu03", "State=DRAIN", f"Reason={kept}")
    theirs = [("drained", "bad DIMM"), ("down", "no power"), ("drained", kept)]
    assert [hook(slurm, fabric, node) for node in NODES] == theirs

    for port in ("swp1", "swp2", "swp3"):
        fabric.set("leaf1", port, {})
    fabric.play(450)
    assert all(fabric.get("check", node=node)["verified"] for node in NODES)
    assert [hook(slurm, fabric, node) for node in NODES] == theirs


@pytest.mark.parametrize("fabric", [{"drain": {"always_allowed": 1}}], indirect=True)
def test_a_node_with_a_graver_fault_resumes_the_holder_of_its_place_before_it_is_drained(slurm, fabric):
    fabric.set("leaf1", "swp1", BAD)
    fabric.play(50)
    assert hook(slurm, fabric, "gpu01")[0] == "drained"
    fabric.set("leaf1", "swp2", {"oper_up": 0})
    fabric.play(50)
    assert hook(slurm, fabric, "gpu02") == standing(slurm, "gpu01") == ("idle", "none")
    fabric.play(10)
    assert hook(slurm, fabric, "gpu02")[0] == "drained"
    assert hook(slurm, fabric, "gpu01") == ("idle", "none")


def test_a_broken_installation_drains_nothing(slurm, fabric):
    install(slurm, "echo ModuleNotFoundError >&2; exit 1")
    assert hook(slurm, fabric, "gpu01") == ("idle", "none")

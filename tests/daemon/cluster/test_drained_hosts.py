import pytest

from tests.daemon.cluster.test_roles import site  # noqa: F401

pytestmark = pytest.mark.needs("nats-server")


def test_the_next_diagnoser_counts_the_hosts_that_are_out(site):  # noqa: F811
    def advice(node):
        return site.active().http.get("/api/v1/check", params={"node": node}).json()["advice"]

    site.simulation.inject("dirty_connector", "gpu002", "mlx5_1")
    site.expect([("bad_link",)], "kind")
    assert advice("gpu002") == "drain"
    site.stop("first")
    site.start("second", drain={"always_allowed": 1})
    site.play(20)
    site.simulation.inject("stuck_nic", "gpu007", "mlx5_2")
    site.expect([("bad_link",), ("pause_storm",)], "kind")
    assert (advice("gpu007"), advice("gpu002")) == ("wait", "resume")

import pytest

from tests.daemon.cluster.test_roles import site  # noqa: F401

pytestmark = pytest.mark.needs("nats-server")


def test_a_repair_and_the_makes_of_modules_reach_the_next_diagnoser(site):  # noqa: F811
    body, headers = {"device": "gpu002", "port": "mlx5_1", "action": "cleaned"}, {"Idempotency-Key": "k"}
    made = site.active().http.post("/api/v1/repairs", json=body, headers=headers).json()
    site.stop("first")
    second = site.start("second")
    site.play(20)
    assert second.http.post("/api/v1/repairs", json=body, headers=headers).json()["id"] == made["id"]
    assert [each["id"] for each in second.http.get("/api/v1/repairs").json()["repairs"]] == [made["id"]]
    parts = second.http.get("/api/v1/failures").json()["parts"]
    assert {part["part_number"] for part in parts} == {"SIM-DR4", "SIM-FR4"}

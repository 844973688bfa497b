"""The files of deploy/cluster, moved to loopback: TLS, credentials and permissions."""

import re
import sys
from contextlib import ExitStack
from unittest.mock import AsyncMock

import pytest
import trustme
import yaml

from collector.daemon.roles import role_for
from collector.model.errors import InputError
from collector.service.config import Config, load_config
from sim_agents.local_cluster import LocalCluster
from tests.harness import Collector
from tests.support import ROOT, eventually

DEPLOY = ROOT / "deploy" / "cluster"


def secure(cluster, monkeypatch):
    folder, authority = cluster.folder, trustme.CA()
    node = authority.issue_cert("127.0.0.1")
    node.cert_chain_pems[0].write_to_path(folder / "node.pem")
    node.private_key_pem.write_to_path(folder / "node.key")
    for name in ("ca.pem", "nats-ca.pem"):
        authority.cert_pem.write_to_path(folder / name)
    for role in ("shard", "diagnoser"):
        monkeypatch.setenv(f"NATS_{role.upper()}_PASSWORD", f"secret-of-{role}")
        (folder / f"nats-{role}-password").write_text(f"secret-of-{role}\n")
    routes = {name: cluster.address() for name in cluster.nodes}
    for name, server in zip(cluster.nodes, cluster.servers, strict=True):
        text = (DEPLOY / "nats.conf").read_text().replace("$NATS_NAME", name).replace("/etc/nats", str(folder))
        text = text.replace("/var/lib/nats", str(folder / name)).replace("0.0.0.0:6222", routes[name])
        text = text.replace("0.0.0.0:4222", server.removeprefix("nats://"))
        text = re.sub(r"(nats-\d)\.example\.net:6222", lambda found: routes[found[1]], text)
        assert "example.net" not in text and "0.0.0.0" not in text
        (folder / f"{name}.conf").write_text(text)


def member(cluster, role, **changes):
    text = (DEPLOY / f"{role}.yaml").read_text().replace("/etc/fabricwatch", str(cluster.folder))
    servers = [server.replace("nats://", "tls://") for server in cluster.servers]
    settings = yaml.safe_load(text)["cluster"] | {"servers": servers} | changes
    return Collector(cluster.folder / settings["name"], {"cluster": settings})


def problems(member):
    return member.http.get("/readyz").json()["problems"]


@pytest.mark.parametrize("role", ["shard", "diagnoser"])
def test_the_example_configs_load(role):
    assert load_config(DEPLOY / f"{role}.yaml").cluster.role == role


@pytest.mark.needs("nats-server")
def test_the_example_broker_takes_only_its_users_over_tls_and_keeps_shards_from_the_journal(tmp_path, monkeypatch):
    with LocalCluster(tmp_path) as cluster, ExitStack() as stack:
        secure(cluster, monkeypatch)
        # Both start before the broker does.
        shard, diagnoser = (stack.enter_context(member(cluster, role)) for role in ("shard", "diagnoser"))
        eventually(lambda: "broker" in problems(shard) and "broker" in problems(diagnoser))
        cluster.start(*cluster.nodes)
        eventually(lambda: diagnoser.http.get("/readyz").json()["status"] == "ready" and not problems(shard), 120)
        simulation = shard.simulate()
        shard.play(simulation, 10)
        eventually(lambda: diagnoser.service.fabric_side.diagnoser.stage.timeline.knows("leaf01"))
        assert eventually(lambda: diagnoser.run(diagnoser.daemon.role._feed._ask("pod-1a", ["leaf01"])))

        broker = shard.daemon.role._backlog._broker
        shard.run(broker.client.publish("fabricwatch.journal.leader.x", b""))
        eventually(lambda: "permissions violation" in str(broker._last_error))

        trustme.CA().cert_pem.write_to_path(tmp_path / "other-ca.pem")
        for name, changes, reason in [
            ("wrong-password", {"password_file": tmp_path / "nats-diagnoser-password"}, "Authorization Violation"),
            ("wrong-authority", {"tls": {"ca": tmp_path / "other-ca.pem"}}, "certificate verify failed"),
        ]:
            refused = stack.enter_context(member(cluster, "shard", name=name, **changes))
            eventually(lambda refused=refused, reason=reason: reason in problems(refused)["broker"])
            assert "secret-of" not in str(problems(refused))
            refused.daemon.role.make_durable = AsyncMock()  # or stopping waits for the broker


@pytest.mark.needs("nats-server")
def test_a_broker_without_tls_is_refused_where_tls_is_asked_for(nats):
    with Collector(nats.folder / "d", {"cluster": nats.settings("diagnoser", "d", tls={})}) as diagnoser:
        eventually(lambda: "secure connection" in problems(diagnoser)["broker"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"servers": ["http://127.0.0.1:1"]}, "not of the form nats://HOST:PORT"),
        ({"servers": ["127.0.0.1:port"]}, "not of the form nats://HOST:PORT"),
        ({"user": "shard"}, "give both or neither"),
        ({"tls": {"ca": __file__}}, "is not a readable PEM certificate"),
    ],
)
def test_bad_broker_settings_stop_the_start_with_their_cause(tmp_path, settings, message):
    config = {"cluster": {"role": "shard", "name": "pod", "servers": ["127.0.0.1:1"], **settings}}
    with pytest.raises(InputError, match=message), Collector(tmp_path, config):
        pass


def test_a_missing_client_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "nats", None)
    with pytest.raises(InputError, match=r"pip install .\.\[cluster\]"):
        role_for(Config(cluster={"role": "shard", "name": "pod", "servers": ["127.0.0.1:1"]}))


def test_a_key_for_the_broker_without_its_certificate_is_refused():
    cluster = {"role": "shard", "name": "pod", "servers": ["127.0.0.1:1"], "tls": {"key": __file__}}
    with pytest.raises(InputError, match=r"cluster\.tls.*without cert"):
        load_config(None, {"cluster": cluster})

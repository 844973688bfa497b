import socket
import ssl
import time

import grpc
import pytest
import trustme
import yaml

from collector.model.address import split_address
from sim_agents.local_cluster import LocalCluster
from tests.daemon.processes import Agents, metric, plain_device, plain_report
from tests.daemon.served import Served, switches
from tests.support import eventually, fabricwatch
from tests.webhook import Webhook

pytestmark = pytest.mark.slow

SOON_SILENT = {"device_silent": {"at_least_s": 5}}
HEALTH = "/grpc.health.v1.Health/Check"


def told(hook):
    return [(each["event"], each["alert"]["kind"], each["alert"]["device"]) for each in hook.received]


def hooks(*receivers):
    return {"webhooks": [{"url": each.url} for each in receivers]}


def monitored(served):
    return {each["name"] for each in served.get("/api/v1/devices")["devices"]}


def issue(authority, folder, name="collector"):
    leaf = authority.issue_cert("127.0.0.1")
    leaf.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
    leaf.private_key_pem.write_to_path(folder / f"{name}.key")
    return {"cert": f"{name}.pem", "key": f"{name}.key"}


def trusting(*authorities):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for authority in authorities:
        authority.configure_trust(context)
    return context


def as_agent(name, of, trusts):
    leaf = of.issue_cert(name)
    roots = b"".join(each.cert_pem.bytes() for each in trusts)
    return grpc.ssl_channel_credentials(roots, leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes())


def answers(address, credentials):
    with grpc.secure_channel(address, credentials, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        try:
            return bool(channel.unary_unary(HEALTH)(b"", timeout=20))
        except grpc.RpcError:
            return False


def test_targets_receivers_and_detectors_change_and_what_stays_is_not_disturbed(tmp_path):
    with switches("leaf1", "leaf2", "leaf3") as fabric, Webhook() as old, Webhook() as kept, Webhook() as new:

        def config(names, receivers, **more):
            gnmi = {"defaults": fabric.defaults, "targets": fabric.listed(*names)}
            return {"gnmi": gnmi, "notify": hooks(*receivers), "detectors": SOON_SILENT} | more

        fabric.ber["leaf1"] = 1e-4
        with Served(tmp_path, config(["leaf1", "leaf2"], [old, kept])) as served:
            eventually(lambda: told(old) == told(kept) == [("firing", "bad_link", "leaf1")])
            (before,), subscriptions = served.alerts(), fabric.subscriptions["leaf1"]

            assert "reloaded" in served.reload(config(["leaf3", "leaf1"], [kept, new]))
            eventually(lambda: monitored(served) == {"leaf1", "leaf3"})
            eventually(lambda: told(new) == [("firing", "bad_link", "leaf1")])
            # The silence of a switch that is still listed shows that leaf2's would have been found by now.
            del fabric.ber["leaf3"]
            eventually(lambda: ("firing", "device_silent", "leaf3") in told(kept))
            assert {each["device"] for each in served.alerts()} == {"leaf1", "leaf3"}
            assert [each["id"] for each in served.alerts(state="firing", kind="bad_link")] == [before["id"]]

            served.reload(config(["leaf1"], [kept, new], ignore=[{"port": "swp1"}]))
            eventually(lambda: len(told(kept)) == 4)
            assert told(kept).count(("firing", "bad_link", "leaf1")) == 1 and len(told(old)) == 1
            assert "The config ignores leaf1 swp1" in served.alerts(kind="bad_link")[0]["resolution"]
            assert fabric.subscriptions["leaf1"] == subscriptions and served.problems() == {}


def test_a_bad_file_keeps_every_old_setting_and_says_so(tmp_path):
    (tmp_path / "token").write_text("old")
    good = {"http": {"read_token_file": "token"}}
    with Served(tmp_path, good, headers={"Authorization": "Bearer old"}) as served:
        (tmp_path / "token").write_text("new")
        for bad, cause in [
            ("http: [", "not valid YAML"),
            ("", "is empty"),
            (good | {"detectors": {"bad_link": {"bre": 1}}}, "did you mean ber?"),
            (good | {"notify": {"webhooks": [{"url": "http://127.0.0.1:1", "token_file": "lost"}]}}, "lost"),
            (good | {"prometheus": {"url": "https://127.0.0.1:1", "ca": "token"}}, "not a readable PEM"),
            (good | {"gnmi": {"target_files": ["token"]}}, "expected a list of targets"),
        ]:
            assert cause in served.reload(bad) and cause in served.problems()["config"]
            assert 'fabricwatch_component_up{component="config"} 0' in served.http.get("/metrics").text

        served.reload(good)
        assert served.http.get("/metrics").status_code == 401
        served.http.headers["Authorization"] = "Bearer new"
        assert served.problems() == {} and metric(served.http, "component_up", component="config") == 1


def test_a_key_that_needs_a_restart_is_named_and_flags_and_variables_still_outrank_the_file(tmp_path):
    (tmp_path / "by-variable").write_text("right")
    (tmp_path / "by-file").write_text("wrong")
    variables = {"FABRICWATCH_HTTP__READ_TOKEN_FILE": "by-variable"}
    with Served(tmp_path, {}, variables, headers={"Authorization": "Bearer right"}) as served:
        http = {"listen": "127.0.0.1:1", "read_token_file": "by-file", "tls": issue(trustme.CA(), tmp_path)}
        assert "only a restart applies: data_dir, http.tls\n" in served.reload({"data_dir": "other", "http": http})
        assert served.problems()["restart"].endswith("data_dir, http.tls") and not (tmp_path / "other").exists()
        served.reload({})
        assert served.problems() == {}


@pytest.mark.usefixtures("eager_agents")
def test_certificates_are_renewed_under_open_streams_and_a_withdrawn_right_ends_them(tmp_path):
    first, second, of_agents = trustme.CA(), trustme.CA(), trustme.CA()
    of_agents.cert_pem.write_to_path(tmp_path / "agents.pem")
    tls = issue(first, tmp_path)
    config = {"http": {"tls": tls}, "grpc": {"tls": tls | {"client_ca": "agents.pem"}, "identities": {"relay": ["*"]}}}
    with Served(tmp_path, config, verify=trusting(first, second)) as served:

        def shows_certificate_of(authority):
            with socket.create_connection(split_address(served.http_address)) as plain:
                try:
                    trusting(authority).wrap_socket(plain, server_hostname="127.0.0.1").close()
                except ssl.SSLCertVerificationError:
                    return False, answers(served.grpc_address, as_agent("relay", of_agents, [authority]))
            return True, answers(served.grpc_address, as_agent("relay", of_agents, [authority]))

        def streams_after_a_report():
            agents.submit([plain_report(plain_device(name), time.time()) for name in ("relay", "gpu1")])
            time.sleep(0.2)
            return metric(served.http, "streams")

        # These agents trust only the first authority, so they could not dial again.
        with Agents([served.grpc_address], time.time, credentials=as_agent("relay", of_agents, [first])) as agents:
            eventually(lambda: streams_after_a_report() == 2)
            (tmp_path / "collector.key").write_bytes(second.private_key_pem.bytes())
            assert "keeping the old" in served.reload() and shows_certificate_of(first) == (True, True)
            issue(second, tmp_path)
            served.reload()
            assert shows_certificate_of(second) == shows_certificate_of(second) == (True, True)
            assert shows_certificate_of(first) == (False, False) and streams_after_a_report() == 2

            config["grpc"]["identities"] = {}
            served.reload(config)
            eventually(lambda: "may not report gpu1" in served.log or not streams_after_a_report())
            eventually(lambda: streams_after_a_report() == 1)

            second.cert_pem.write_to_path(tmp_path / "agents.pem")
            served.reload()
            eventually(lambda: streams_after_a_report() == 0)
        assert not answers(served.grpc_address, as_agent("relay", of_agents, [second]))
        assert answers(served.grpc_address, as_agent("relay", second, [second]))


def test_a_file_of_targets_is_followed_without_a_signal(tmp_path):
    with switches("leaf1", "leaf2") as fabric:
        listed = tmp_path / "switches.yaml"
        listed.write_text(yaml.safe_dump(fabric.listed("leaf1")))
        with Served(tmp_path, {"gnmi": {"defaults": fabric.defaults, "target_files": [listed.name]}}) as served:
            eventually(lambda: monitored(served) == {"leaf1"})
            listed.write_text("")
            eventually(lambda: "keeping the old targets" in served.problems()["target_files"])
            assert [each["up"] for each in served.get("/api/v1/targets")["targets"]] == [True]
            listed.write_text(yaml.safe_dump({"targets": fabric.listed("leaf2")}))
            eventually(lambda: monitored(served) == {"leaf2"} and served.problems() == {})


@pytest.mark.needs("nats-server")
def test_a_shard_and_a_diagnoser_reload(tmp_path):
    with LocalCluster(tmp_path, nodes=1) as nats, switches("leaf1", "leaf2", "leaf3") as fabric, Webhook() as hook:
        nats.start(*nats.nodes)

        def config(role, names, *overrides, **more):
            return {
                "cluster": nats.settings(role, role, lease_s=2),
                "gnmi": {"defaults": fabric.defaults, "targets": fabric.listed(*names)},
                "detectors": SOON_SILENT | {"bad_link": {"overrides": list(overrides)}},
            } | more

        fabric.ber |= {"leaf1": 1e-7, "leaf3": 1e-7}
        with (
            Served(tmp_path / "shard", config("shard", fabric.ber)) as shard,
            Served(tmp_path / "diagnoser", config("diagnoser", [])) as diagnoser,
        ):
            eventually(lambda: diagnoser.problems() == {} and len(monitored(diagnoser)) == 3)
            strict = {"device": "leaf1", "ber": 1e-8, "severity": "critical"}
            diagnoser.reload(config("diagnoser", [], strict, notify=hooks(hook)))
            shard.reload(config("shard", ["leaf1", "leaf3"], strict))
            eventually(lambda: monitored(diagnoser) == {"leaf1", "leaf3"} and hook.received)
            del fabric.ber["leaf3"]
            eventually(lambda: len(hook.received) == 2)
            assert told(hook) == [("firing", "bad_link", "leaf1"), ("firing", "device_silent", "leaf3")]
            assert hook.received[0]["alert"]["severity"] == "critical"


def test_check_reads_what_a_start_would_beside_a_running_daemon(tmp_path):
    (tmp_path / "plan.csv").write_text("device,port,peer_device,peer_port\nleaf01,swp1,spine01,swp1\n")
    with Served(tmp_path, {}) as served:

        def check(config):
            served.write(config)
            result = fabricwatch(*served.arguments, "--check", cwd=tmp_path)
            return result.returncode, result.stdout + result.stderr

        counts = "1 planned link, 0 gNMI targets, 0 polled sources, 0 receivers"
        assert check({"topology": ["plan.csv"], "data_dir": "new"}) == (0, f"The config is valid: {counts}.\n")
        assert not (tmp_path / "new").exists()
        status, message = check({"topology": ["lost.csv"]})
        assert status == 2 and "lost.csv" in message
        status, message = check({"grpc": {"tls": {"cert": "plan.csv", "key": "plan.csv"}}})
        assert status == 2 and "grpc.tls is not a readable PEM" in message

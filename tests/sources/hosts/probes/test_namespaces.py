"""Real agents, lldpd and a collector, on a leaf that is a Linux bridge. Rail eth1 uses IPv4, and rail eth2 IPv6."""

import socket
import threading

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.sources.hosts.probes.namespaces import Lab, end
from tests.support import eventually

pytestmark = pytest.mark.needs("ip", "tc", "lldpd", "lldpctl", "ethtool")

HOSTS, RAILS = (1, 2, 3, 4), (1, 2)
PORTS = len(HOSTS) * len(RAILS)
LEAF, SWAPPED = "192.0.2.254", {"swp13": "swp14", "swp14": "swp13"}
DETECTORS = {
    "link_down": {"lasting_s": 2, "training_s": 0},
    "latency": {"lasting_s": 2, "rise_us": 30_000},
    "probe_loss": {"lasting_s": 2},
    "device_silent": {"at_least_s": 120},  # an agent can be slow to start
}


class Site:
    def __init__(self, lab):
        self.lab, self.leaf = lab, lab.add("leaf")
        self.hosts = {number: lab.add(f"gpu{number}") for number in HOSTS}
        self._cable()
        self._start_collector()
        self.leaf.start_lldpd("swp*")
        for host in self.hosts.values():
            host.start_lldpd("eth*")
        for host in self.hosts.values():
            host.wait_for_neighbor("leaf", len(RAILS))  # an agent asks lldpd only once a minute
        eventually(lambda: self.get("/healthz"))
        self.agents = {number: self.start_agent(number) for number in HOSTS}

    def _cable(self):
        for bridge in ("management", "rail1", "rail2"):
            self.leaf.ip(f"link add {bridge} up type bridge mcast_snooping 0")
        self.leaf.ip(f"address add {LEAF}/24 dev management")
        self.leaf.ip("address add 198.51.100.254/24 dev rail1")
        for number, host in self.hosts.items():
            host.cable("management", f"192.0.2.{number}/24", self.leaf, f"to{number}", "management")
            for rail, address in zip(RAILS, (f"198.51.100.{number}/24", f"2001:db8::{number}/64"), strict=True):
                planned = f"swp{rail}{number}"
                host.cable(f"eth{rail}", address, self.leaf, SWAPPED.get(planned, planned), f"rail{rail}")
                host.show_as_nic(f"eth{rail}")

    def _start_collector(self):
        plan, config = self.leaf.folder / "links.csv", self.leaf.folder / "config.yaml"
        cables = [f"gpu{number},eth{rail},leaf,swp{rail}{number}" for number in HOSTS for rail in RAILS]
        plan.write_text("\n".join(["device,port,peer_device,peer_port", *cables]))
        config.write_text(yaml.safe_dump({"detectors": DETECTORS, "data_dir": str(self.leaf.folder / "data")}))
        self.leaf.fabricwatch("serve", "--config", config, "--topology", plan, "--grpc", f"{LEAF}:9471", "--insecure")
        self._inside = self.leaf.thread()
        self._http = self.lab.enter_context(httpx.Client(base_url="http://127.0.0.1:9470", trust_env=False))

    def start_agent(self, number):
        flags = ("--collector", f"{LEAF}:9471", "--device", f"gpu{number}", "--interval", 1, "--probe")
        return self.hosts[number].fabricwatch("agent", *flags)

    def get(self, path):
        threading.Event().wait(0.3)  # polling must leave the machine to the agents
        return self._inside.submit(self._http.get, path).result().raise_for_status()

    def alerts(self):
        """All that were ever raised."""
        return {
            (each["kind"], each["device"], each["port"]): each for each in self.get("/api/v1/alerts").json()["alerts"]
        }

    def metric(self, name):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples if sample.name == f"fabricwatch_{name}"]

    def wait_for_samples(self, count):
        """Of each port, on average."""
        (before,) = self.metric("port_samples_total")
        eventually(lambda: self.metric("port_samples_total")[0].value >= before.value + count * PORTS, 90)

    def fill_queue(self, number):
        """A sender that blocks on its own buffer keeps the queue long, and never makes it overflow."""
        host, done = self.hosts[number], threading.Event()
        host.tc("qdisc add dev eth1 root tbf rate 300kbit burst 2000 limit 1000000")
        sink = self.lab.enter_context(self._inside.submit(socket.socket, socket.AF_INET, socket.SOCK_DGRAM).result())
        sink.bind(("198.51.100.254", 0))

        def send():
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
                sender.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 20_000)
                while not done.is_set():
                    sender.sendto(bytes(1400), sink.getsockname())

        host.thread().submit(send)
        self.lab.callback(done.set)


def test_a_swapped_cable_a_dead_link_a_queue_and_a_silent_drop_are_one_alert_each(tmp_path):
    with Lab(tmp_path) as lab:
        site = Site(lab)
        eventually(lambda: len(site.metric("port_round_trip_seconds")) == PORTS, 90)
        end(site.agents[2])  # its peers must not take this for loss
        site.wait_for_samples(6)  # a baseline takes three
        site.start_agent(2)
        eventually(lambda: site.metric("streams")[0].value == len(HOSTS))
        site.wait_for_samples(5)
        assert list(eventually(site.alerts)) == [("miswired", "gpu3", "eth1")]

        site.fill_queue(1)
        site.leaf.ip("link set swp12 down")
        site.leaf.tc("qdisc add dev swp23 root tbf rate 1mbit burst 32 limit 1")  # no frame is that small
        eventually(lambda: len(site.alerts()) >= 4, 90)
        site.wait_for_samples(12)  # enough for a peer to lose as many as raised the alert
        alerts = site.alerts()

    assert sorted(alerts) == [
        ("latency", "gpu1", "eth1"),
        ("link_down", "gpu2", "eth1"),
        ("miswired", "gpu3", "eth1"),
        ("probe_loss", "gpu3", "eth2"),
    ]
    assert alerts["miswired", "gpu3", "eth1"]["action"] == "Swap the cables at leaf ports swp13 and swp14."
    assert alerts["latency", "gpu1", "eth1"]["evidence"]["rtt_us"] > 30_000
    victims = {(each["device"], each["port"]) for each in alerts["probe_loss", "gpu3", "eth2"]["affected"]}
    assert victims == {("gpu1", "eth2"), ("gpu2", "eth2"), ("gpu4", "eth2")}

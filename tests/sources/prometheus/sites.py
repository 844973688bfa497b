"""Small sites as their exporters show them, many in one real Prometheus. Each has its own `case` label."""

from tests.sources.prometheus.servers import T0, alerts

ONSET, END = 420, 1020
HOSTS = ("a1", "a2", "a3", "a4")  # the fault is at a2


def change(before, after, at=ONSET, where=True):
    """None stands for no sample."""
    return lambda time: after if where and time >= at else before


def rise(per_s, where=True):
    return lambda time: per_s * max(time - ONSET, 0) * where


class Target:
    def __init__(self, data, case, instance, offset_s=0, **labels):
        self._data, self._labels, self._offset_s = data, {"case": case, "instance": instance, **labels}, offset_s

    def add(self, metric, value, until=END, /, **labels):
        values = ((time, value(time) if callable(value) else value) for time in range(self._offset_s, until, 30))
        samples = [(T0 + time, each) for time, each in values if each is not None]
        self._data.add(metric, self._labels | labels, samples)

    def adapter(self, name, until=END, down=False, physical=2, firmware="28.43", model="MT4129", gbps=400):
        port, info = {"device": name, "port": 1}, {"firmware_version": firmware, "hca_type": model, "board_id": "MT_1"}
        self.add("node_infiniband_physical_state_id", change(5, physical, where=down), until, **port)
        self.add("node_infiniband_rate_bytes_per_second", gbps * 125e6, until, **port)
        self.add("node_infiniband_info", 1, until, device=name, **info)

    def netdev(self, name, until=END, down=False, shut=False, mtu=9000):
        self.add("node_network_up", change(1, 0, where=down or shut), until, device=name)
        self.add("node_network_flags", change(4099, 4098, where=shut), until, device=name)
        self.add("node_network_speed_bytes", 5e10, until, device=name)
        self.add("node_network_mtu_bytes", mtu, until, device=name)

    def rdma_port(self, name, until=END, down=False, **info):
        port = {"device": name, "port": 1}
        info = port | {"link_layer": "Ethernet", "link_speed": "400 Gb/sec (4X NDR)", "is_vf": "false"} | info
        self.add("rdma_port_info", change(1, None, where=down), until, state="ACTIVE", **info)
        self.add("rdma_port_info", change(None, 1, where=down), until, state="DOWN", **info)
        self.add("rdma_port_rcv_data_total", 0, until, **port)

    def pci_function(self, bus, class_id, width=16, parent_bus=None):
        at = {"segment": "0000", "bus": bus, "device": "00", "function": "0"}
        parent = {f"parent_{name}": text if parent_bus else "*" for name, text in (at | {"bus": parent_bus}).items()}
        self.add("node_pcidevice_info", 1, class_id=class_id, **at, **parent)
        for which, lanes in (("current", width), ("max", 16)):
            self.add(f"node_pcidevice_{which}_link_width", lanes, **at)
            self.add(f"node_pcidevice_{which}_link_transfers_per_second", 32e9, **at)


class Site:
    def __init__(self, data, case):
        self._data, self._case = data, case

    def target(self, instance, offset_s=0, **labels):
        return Target(self._data, self._case, instance, offset_s, **labels)

    def hosts(self, port=9100, offset_s=0):
        """Each with whether it is the faulty one."""
        return [(self.target(f"{host}:{port}", offset_s), host == "a2") for host in HOSTS]


class Cases(dict):
    """By name, the function that writes a site, and the alerts that it must raise."""

    def raises(self, *expected):
        def register(function):
            self[function.__name__] = function, sorted(expected)
            return function

        return register

    def write(self, data):
        for name, (function, _) in self.items():
            function(Site(data, name))


def raised(url, case, topology=None, **settings):
    found = alerts(url, topology, until=T0 + END, labels={"case": case}, **settings)
    return sorted((each.kind, each.device, each.port) for each in found if not each.superseded_by)

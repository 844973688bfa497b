"""Two leaves of four uplinks and six hosts each, whose every value a test can set."""

from contextlib import contextmanager

from collector.model.catalogue import Role
from collector.model.samples import Column, Declaration, Endpoint, Port, Report
from tests.harness import Collector

HEALTHY = {"admin_up": 1, "oper_up": 1, "speed_gbps": 400, "pre_fec_ber": 1e-9}
BAD = {"pre_fec_ber": 1e-4}
CABLES = [
    *((f"leaf{leaf}", f"up{n}", f"spine{n}", f"down{leaf}") for leaf in (1, 2) for n in (1, 2, 3, 4)),
    *((f"leaf{1 + (n > 6)}", f"swp{n}", f"gpu{n:02}", "eth0") for n in range(1, 13)),
]
_ROLES = {"leaf": Role.LEAF, "spin": Role.SPINE}


class ToyFabric:
    def __init__(self, collector, cables=CABLES):
        self.collector, self.values, self.silent = collector, {}, set()
        self._ports = {}
        for cable in cables:
            for device, port, *far in (cable, cable[2:] + cable[:2]):
                self._ports.setdefault(device, []).append(Port(port, Endpoint(*far), f"SN-{device}-{port}"))

    def set(self, device, port, values):
        """A value of None is not reported."""
        self.values[device, port] = values

    def play(self, seconds):
        for _ in range(seconds // 10):
            now = self.collector.clock.now + 10
            self.collector.feed([self._report(name, now) for name in self._ports if name not in self.silent], now)

    def get(self, route, **params):
        reply = self.collector.http.get(f"/api/v1/{route}", params=params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def _report(self, device, now):
        ports = tuple(self._ports[device])
        columns = (*map(Column, HEALTHY), Column("symbol_errors", 16, saturates=True))
        declaration = Declaration(device, ports, columns, role=_ROLES.get(device[:4], Role.HOST))
        read = [HEALTHY | self.values.get((device, port.name), {}) for port in ports]
        read = [{name: value for name, value in each.items() if value is not None} for each in read]
        return Report.from_values(declaration, now, read)


@contextmanager
def toy_fabric(data_dir, config=None, cables=CABLES, **options):
    """With its collector, after a healthy minute."""
    with Collector(data_dir, config, **options) as collector:
        fabric = ToyFabric(collector, cables)
        fabric.play(60)
        yield fabric

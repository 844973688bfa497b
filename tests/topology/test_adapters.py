from collector.model.samples import Declaration
from collector.sources.common.assembler import Assembler
from collector.sources.hosts.sysfs import find_nics
from collector.sources.prometheus.device_names import DeviceNames
from collector.sources.prometheus.exporters import MetricFamily, MetricGroup, NodeLabels
from collector.sources.prometheus.places import SeriesPlaces
from collector.sources.prometheus.settings import PrometheusSettings
from collector.sources.prometheus.stated import StatedSettings
from tests.sources.hosts.machines import add_infiniband
from tests.topology.formats.support import load

LISTING = """\
CA     2  1 0x00000000000000b2 4x FDR - SW     1  1 0x00000000000000a1 ( 'n1 mlx4_0' - 'edge1' )
CA     3  2 0x00000000000000b3 4x FDR - SW     1  2 0x00000000000000a1 ( 'n1 mlx4_0' - 'edge1' )
"""


def exported_names(group, series):
    assembler, settings = Assembler(Declaration("", (), ())), PrometheusSettings(url="http://127.0.0.1:9090")
    places = SeriesPlaces(assembler, settings, DeviceNames(settings), StatedSettings(assembler))
    places.learn([(MetricFamily(0, "exporter", group), [labels]) for labels in series])
    return [places.place(group, labels).port for labels in series]


def test_every_source_names_both_ports_of_an_adapter_as_the_agent_does(tmp_path):
    add_infiniband(tmp_path, "mlx4_0", port=1)
    add_infiniband(tmp_path, "mlx4_0", port=2)
    names = [nic.name for nic in find_nics(tmp_path)]
    assert names == ["mlx4_0", "mlx4_0/2"]

    ends = [end for link in load(tmp_path, LISTING).links for end in (link.a, link.b)]
    assert sorted(end.port for end in ends if end.device == "n1") == names

    series = [{"instance": "n1", "adapter": "mlx4_0", "guid": "0xb2", "port": port} for port in "12"]
    of_host = MetricGroup(adapter="{adapter}", port="{port}", map={})
    of_subnet = MetricGroup(node=NodeLabels(guid="{guid}", description="{instance} {adapter}", port="{port}"), map={})
    assert exported_names(of_host, series) == exported_names(of_subnet, series) == names

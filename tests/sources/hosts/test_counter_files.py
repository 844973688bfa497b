import errno

import pytest

from collector.sources.hosts import counter_files
from collector.sources.hosts.sources import Host
from tests.sources.hosts.machines import add_infiniband, write


@pytest.fixture
def port(tmp_path, monkeypatch):
    """A port whose count of symbol errors the kernel can refuse, as mlx5 does."""
    add_infiniband(tmp_path, "mlx5_0")
    host, read_file = Host(tmp_path), counter_files.read_file

    class Port:
        refuses, tries = True, 0

        def sample(self, times):
            (source,) = host.nic_sources()
            return [source.read()[0].values for _ in range(times)][-1]

    def read(file):
        if str(file).endswith("/symbol_error"):
            port.tries += 1
            if port.refuses:
                raise OSError(errno.EINVAL, "Invalid argument")
        return read_file(file)

    monkeypatch.setattr(counter_files, "read_file", read)
    return (port := Port())


def test_a_refused_counter_is_left_alone_until_the_port_changes_state(port, tmp_path, caplog):
    values = port.sample(30)
    assert port.tries == 2 and "symbol_errors" not in values and "rx_bytes" in values and len(caplog.records) == 1
    port.refuses = False
    write(tmp_path, {"class/infiniband/mlx5_0/ports/1/state": "1: DOWN"})
    assert "symbol_errors" in port.sample(1)


def test_a_counter_that_has_worked_is_soon_asked_for_again(port):
    port.refuses = False
    port.sample(1)
    port.refuses = True
    port.sample(20)
    port.refuses = False
    assert port.tries < 7 and "symbol_errors" in port.sample(20)

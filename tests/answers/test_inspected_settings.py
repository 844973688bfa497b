"""Settings through `inspect`, which must agree with the collector."""

import json

import pytest

from collector.cli.main import main
from tests.inspecting import faults_in, inspect_files, save
from tests.setting_fleet import NEW, OLD, USUAL


def devinfo(firmware=USUAL, mtu=4096):
    return (
        f"hca_id:\tmlx5_0\n\ttransport:\tInfiniBand (0)\n\tfw_ver:\t{firmware}\n\tvendor_part_id:\t4129\n"
        f"\tboard_id:\tMT_1\n\tphys_port_cnt:\t1\n\t\tport:\t1\n\t\t\tstate:\tPORT_ACTIVE (4)\n"
        f"\t\t\tactive_mtu:\t{mtu} (5)\n\t\t\tlink_layer:\tEthernet\n"
    )


def hosts(*texts):
    return {f"gpu{number}/devinfo.txt": text for number, text in enumerate(texts)}


def test_two_wrong_settings_of_one_port_are_two_faults(tmp_path):
    reply = inspect_files(tmp_path, hosts(devinfo(), devinfo(OLD, 1024), devinfo()))
    assert sorted(faults_in(reply)) == [("misconfigured", cause, "gpu1", "mlx5_0") for cause in ("firmware", "mtu")]
    assert reply["splits"] == []


def test_a_split_is_shown_and_blames_no_host(tmp_path, capsys):
    files = hosts(devinfo(), devinfo(), devinfo(NEW), devinfo(NEW))
    reply = inspect_files(tmp_path, files)
    assert reply["faults"] == [] and [each["setting"] for each in reply["splits"]] == ["firmware"]
    main(["inspect", *map(str, save(tmp_path, files))])
    assert f"{NEW} on 2 devices (gpu2, gpu3)" in " ".join(capsys.readouterr().out.split())


@pytest.mark.slow
def test_a_config_can_put_every_host_in_the_wrong(tmp_path, capsys):
    config = tmp_path / "config.yaml"
    config.write_text(f"detectors:\n  misconfigured:\n    expect:\n      - settings: {{firmware: {NEW}}}\n")
    main(["inspect", "--json", "--config", str(config), *map(str, save(tmp_path, hosts(devinfo(), devinfo())))])
    (fault,) = json.loads(capsys.readouterr().out)["faults"]
    assert (fault["cause"], fault["evidence"]["devices"]) == ("firmware", 2)

from dataclasses import replace

import pytest

from collector.engine.detectors.registry import build_detectors
from collector.model.errors import InputError
from collector.service.config import Config, load_config
from tests.rig import warm


def retune(rig, **document):
    config = Config.model_validate(document)
    rig.engine.diagnoser.stage.retune(config.detectors, config.ignore)
    rig.engine.ports.retune(list(build_detectors(config.detectors).values()), config.ignore)
    return rig


def overriding(kind, *overrides, **settings):
    return {kind: {"overrides": list(overrides), **settings}}


def cut(rig, *ports):
    for port in ports:
        rig.both(port, oper_up=0, rx_bytes=0, tx_bytes=0)
    return rig


@pytest.mark.parametrize(
    "selector",
    [{"device": "GPU[0-1]"}, {"port": "mlx5_0"}, {"device": ["gpu0", "gpu7"], "port": "mlx5_*", "role": "host"}],
)
def test_a_threshold_of_the_port_stage_goes_by_name(selector):
    rig = warm(detectors=overriding("bad_link", selector | {"ber": 1e-7}) | {"link_degrading": {"enabled": False}})
    rig.ber("gpu0 mlx5_0", 5e-7)
    rig.ber("gpu3 mlx5_1", 5e-7)
    assert rig.run(120).seen == ["bad_link gpu0 mlx5_0"]


def test_a_device_that_joins_a_fabric_gets_that_fabrics_settings_in_both_stages():
    detectors = overriding("bad_link", {"fabric": "Stor*", "ber": 1e-7, "severity": "critical"})
    rig = warm(detectors=detectors | {"link_degrading": {"enabled": False}})
    rig.ber("gpu0 mlx5_0", 5e-7)
    assert rig.run(120).seen == []
    plain = rig.reports
    rig.reports = lambda: [replace(each, declaration=replace(each.declaration, fabric="storage")) for each in plain()]
    assert (rig.run(120).seen, rig.only.severity) == (["bad_link gpu0 mlx5_0"], "critical")


@pytest.mark.parametrize("end", [{"device": "gpu0"}, {"device": "leaf0", "port": "swp1"}])
def test_either_end_names_a_cable(end):
    rig = cut(warm(detectors=overriding("link_down", end | {"lasting_s": 200})), "gpu0 mlx5_0")
    assert rig.run(150).seen == []
    assert rig.run(100).seen == ["link_down gpu0 mlx5_0"]


def test_severity_is_set_for_some_places_and_follows_the_config_while_the_alert_fires():
    rig = warm(detectors=overriding("link_down", {"device": "gpu0", "severity": "warning"}))
    cut(cut(rig, "gpu0 mlx5_0").run(120), "gpu3 mlx5_1").run(120)
    assert {each.device: each.severity for each in rig.alerts.values()} == {"gpu0": "warning", "gpu3": "critical"}
    retune(rig, detectors=overriding("link_down", {"device": "gpu0", "severity": "auto"}, severity="warning")).run(20)
    assert {each.device: each.severity for each in rig.alerts.values()} == {"gpu0": "critical", "gpu3": "warning"}
    assert len(rig.alerts) == 2


def test_an_alert_at_a_whole_device_takes_that_devices_severity():
    rig = warm(detectors=overriding("device_silent", {"device": "spine*", "severity": "critical"}))
    rig.silent = {"spine0"}
    rig.run(200).silent.add("gpu0")
    assert {each.device: each.severity for each in rig.run(100).alerts.values()} == {
        "spine0": "critical",
        "gpu0": "warning",
    }


@pytest.mark.parametrize("end", [{"device": "gpu0", "port": "mlx5_0"}, {"device": "leaf0", "port": "swp[1]"}])
def test_an_ignored_port_raises_nothing_at_either_end(end):
    rig = retune(warm(), ignore=[end])
    rig.ber("leaf0 swp1", 1e-4, crc_errors=50, rx_discards=500, module_temp_c=90)
    cut(rig.run(200), "gpu0 mlx5_0").run(200)
    assert rig.seen == []
    assert cut(rig, "gpu3 mlx5_1").run(100).seen == ["link_down gpu3 mlx5_1"]


def test_an_open_alert_ends_when_its_port_is_ignored_and_returns_when_it_is_not():
    rig = cut(warm(), "gpu0 mlx5_0").run(100)
    retune(rig, ignore=[{"device": "gpu0", "reason": "RMA 12"}]).run(10)
    assert rig.only.resolution == "The config ignores gpu0 mlx5_0 (RMA 12). The fault may still be there."
    assert retune(rig).run(30).last.state == "firing"


@pytest.mark.parametrize(
    ("settings", "where"),
    [({"enabled": False}, ""), ({"overrides": [{"device": "leaf0", "enabled": False}]}, " for gpu0 mlx5_0")],
)
def test_an_alert_whose_detector_is_switched_off_is_not_said_to_have_cleared(settings, where):
    rig = retune(cut(warm(), "gpu0 mlx5_0").run(100), detectors={"link_down": settings}).run(10)
    assert rig.only.resolution.startswith(f"link_down is switched off{where} in the config.")


@pytest.mark.parametrize("ignored", ["gpu0", "gpu1", "gpu2"])
def test_a_fault_of_several_cables_stands_when_one_of_them_is_ignored(ignored):
    rig = retune(warm(), ignore=[{"device": ignored}])
    cut(rig, "gpu0 mlx5_0", "gpu1 mlx5_0", "gpu2 mlx5_0").run(120)
    hosts = {end.device for alert in rig.alerts.values() for each in alert.faulty for end in each.ends} - {"leaf0"}
    assert hosts == {"gpu0", "gpu1", "gpu2"} - {ignored}


def test_an_alert_at_a_whole_device_ends_when_all_its_faulty_ports_are_ignored():
    rig = warm(extra={"lossless_discards": 0})
    for number in range(1, 5):
        rig.set(f"leaf0 swp{number}", lossless_discards=3)
    assert rig.run(60).seen == ["lossless_drops leaf0"]
    retune(rig, ignore=[{"device": "leaf0", "port": "swp[1-4]"}]).run(60)
    assert rig.only.resolution.startswith("The config ignores leaf0 swp1.")


def test_only_a_device_that_is_ignored_whole_may_fall_silent():
    rig = retune(warm(), ignore=[{"device": "gpu0"}, {"device": "gpu1", "port": "mlx5_0"}])
    assert [each["devices"] for each in rig.engine.coverage().to_json()["ignored"]] == [["gpu0"]]
    rig.silent = {"gpu0", "gpu1"}
    assert rig.run(120).seen == ["device_silent gpu1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ignore: [{reason: why not}]", "give a device, a port or a fabric"),
        ("ignore: [{device: , port: eth0}]", "device has nothing after it"),
        ("ignore: [{device: 'gpu[001-008'}]", "has no partner"),
        ("detectors: {bad_link: {overrides: [{device: gpu1, severity: page}]}}", "severity"),
        ("detectors: {device_down: {overrides: [{device: gpu1, booting_s: 5}]}}", "booting_s cannot differ"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "config.yaml")


def test_an_idle_override_that_the_last_release_took_gets_a_warning(caplog):
    Config.model_validate({"detectors": overriding("device_down", {"role": "host", "booting_s": 5})})
    assert "booting_s cannot differ" in caplog.text

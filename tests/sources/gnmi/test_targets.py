import pytest
import yaml

from collector.model.errors import InputError
from collector.service.config import load_config
from collector.sources.gnmi.targets import read_targets

LEAF1, LEAF2 = ({"name": name, "address": "127.0.0.1:1"} for name in ("leaf1", "leaf2"))


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHARED_PASSWORD", "shared")
    (tmp_path / "password").write_text("own")

    def read(listed, **gnmi):
        (tmp_path / "switches.yaml").write_text(yaml.safe_dump(listed))
        (tmp_path / "config.yaml").write_text(yaml.safe_dump({"gnmi": gnmi | {"target_files": ["switches.yaml"]}}))
        return [each.target for each in read_targets(load_config(tmp_path / "config.yaml").gnmi)]

    return read


def test_a_target_outranks_its_files_defaults_which_outrank_the_configs(read):
    listed = {"defaults": {"rack": "file", "fabric": "file"}, "targets": [LEAF2 | {"rack": "own"}]}
    targets = read(listed, defaults={"rack": "config", "fabric": "config", "profile": "sonic"}, targets=[LEAF1])
    assert [(each.rack, each.fabric, each.profile) for each in targets] == [
        ("config", "config", "sonic"),
        ("own", "file", "sonic"),
    ]


def test_a_targets_own_way_to_connect_or_log_in_replaces_the_shared_one(read):
    defaults = {"tls": {"server_name": "switch"}, "username": "monitor", "password_env": "SHARED_PASSWORD"}
    own, shared = read([LEAF1 | {"plaintext": True, "password_file": "password"}, LEAF2], defaults=defaults)
    assert (own.tls.server_name, own.password_env, own.username) == ("", "", "monitor")
    assert (shared.tls.server_name, shared.password_env) == ("switch", "SHARED_PASSWORD")


@pytest.mark.parametrize(
    ("listed", "gnmi", "message"),
    [
        ([LEAF1 | {"name": "LEAF1"}], {"targets": [LEAF1]}, "LEAF1 is listed twice"),
        ([LEAF1 | {"profil": "sonic"}], {}, r"switches.yaml: targets.0.profil: unknown key; did you mean profile\?"),
        ({"targets": None}, {}, "expected a list of targets"),
        ({"defaults": "sonic", "targets": []}, {}, "switches.yaml: defaults"),
        ([], {"defaults": {"address": "127.0.0.1:1"}}, "an address of its own"),
        ([], {"defaults": {"password": "hunter2"}}, "defaults: the config takes no password"),
    ],
)
def test_a_mistake_is_named(read, listed, gnmi, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(listed, **gnmi)
    assert "hunter2" not in str(refusal.value)

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.parsing.documents import parse_yaml
from collector.service.config import Config, config_keys, load_config
from tests.support import ROOT

PAGE = ROOT / "docs" / "configuration.md"


@pytest.fixture
def load(tmp_path):
    def load(text, flags=None):
        (tmp_path / "config.yaml").write_bytes(text.encode())
        return load_config(tmp_path / "config.yaml", flags)

    return load


def test_the_manual_names_every_key():
    keys = list(config_keys())
    leaves = [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]
    manual = "".join(page.read_text() for page in PAGE.parent.glob("*.md")).replace("[]", "")
    assert [key for key in leaves if f"`{key}`" not in manual] == []


def test_the_examples_on_the_page_load(load):
    examples = re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    assert examples and all(load(example) != load("") for example in examples)


def test_flags_outrank_the_environment_which_outranks_the_file(load, monkeypatch):
    monkeypatch.setenv("FABRICWATCH_LIMITS__PORTS", "2")
    monkeypatch.setenv("FABRICWATCH_HTTP__LISTEN", "127.0.0.1:2")
    monkeypatch.setenv("FABRICWATCH_DATA_DIR", "")
    text = "data_dir: here\nlimits: {ports: 1, devices: 1}\nhttp: {listen: '127.0.0.1:1'}"
    config = load(text, {"http": {"listen": "127.0.0.1:3"}, "data_dir": None})
    assert (config.limits.devices, config.limits.ports, config.http.listen) == (1, 2, "127.0.0.1:3")
    assert config.data_dir == Path("here")


def test_lists_and_detectors_come_from_the_environment_too(monkeypatch):
    monkeypatch.setenv("FABRICWATCH_TOPOLOGY", "a.csv, ~/b.csv,")
    monkeypatch.setenv("FABRICWATCH_DETECTORS__BAD_LINK__BER", "1e-5")
    monkeypatch.setenv("FABRICWATCH_NOTIFY__WEBHOOKS", '[{"url": "http://127.0.0.1:1/hook"}]')
    monkeypatch.setenv("FABRICWATCH_CLUSTER__SERVERS", "nats://a,nats://b")
    config = load_config(flags={"cluster": {"role": "shard", "name": "a"}})
    assert config.topology == (Path("a.csv"), Path.home() / "b.csv")
    assert config.detectors["bad_link"].ber == 1e-5 and len(config.notify.webhooks) == 1
    assert config.cluster.servers == ("nats://a", "nats://b")


def test_a_variable_with_a_single_underscore_is_pointed_out(monkeypatch, caplog):
    monkeypatch.setenv("FABRICWATCH_HTTP_LISTEN", "127.0.0.1:1")
    monkeypatch.setenv("FABRICWATCH_SERVICE_HOST", "10.0.0.1")
    assert load_config().http == Config().http
    assert caplog.messages == ["FABRICWATCH_HTTP_LISTEN is ignored; did you mean FABRICWATCH_HTTP__LISTEN?"]


def test_a_file_as_people_save_it_gives_the_same_config(load):
    typed = "\ufeff---\r\n# site\r\nlog_level: DEBUG\r\n\r\nhttp:\r\n#  listen: x\r\nretention_days: '7'\r\n"
    assert load(typed) == load("log_level: debug\nretention_days: 7")


def test_an_empty_tls_section_is_not_taken_for_none(load):
    assert load("cluster: {role: shard, name: a, servers: nats://a, tls: {}}").cluster.tls is not None
    with pytest.raises(InputError, match=r"grpc\.tls\.cert"):
        load("grpc:\n  tls:\n    cert:\n    key:\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("retention_day: 7", "unknown key; did you mean retention_days"),
        ("detectors: {bad_lnk: {ber: 1}}", "did you mean bad_link"),
        ("detectors: {bad_link: {overrides: [{role: leaf, berr: 1}]}}", "did you mean ber"),
        ("http: {listen: 9470}", "HOST:PORT"),
        ("http: 127.0.0.1:9470", "http: "),
        ("retention_days: 0", "greater than 0"),
        ("insecure: true\ninsecure: false", "line 2.*given twice"),
        ("- a", "key: value"),
        ("http:\n\tlisten: x", "line 2.*has a tab"),
        ("insecure: !!bool maybe", "tag"),
        ("a: &a {b: *a}", "past the limit"),
        ("\n".join(["a0: &a0 {}", *(f"a{n + 1}: &a{n + 1} {{x: *a{n}}}" for n in range(1500))]), "past the limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text, {"http": {"listen": None}})


_TOKENS = ["a", "1", ":", " ", "\n", "-", "[", "]", "{", "}", ",", "&x ", "*x", "<<: ", "? ", "'", "2026-13-01", "\0"]
_TAGS = [f"!!{tag} " for tag in ("int", "float", "bool", "timestamp", "binary", "set", "omap", "map", "seq", "str")]


@given(st.binary(max_size=40) | st.lists(st.sampled_from(_TOKENS + _TAGS), max_size=12).map("".join))
def test_any_text_gives_a_document_or_a_message(text):
    with suppress(InputError):
        parse_yaml(text, "config.yaml")

from collections import Counter
from string import Formatter

from collector.model.catalogue import CATALOGUE
from collector.model.device_settings import SETTINGS
from collector.model.packed_settings import PackedSettings
from collector.sources.recordings.labels import LABELS
from tests import settings_page


def test_the_manuals_table_is_the_catalogues():
    assert settings_page.PAGE.read_text(encoding="utf-8") == settings_page.page(), "run python -m tests.settings_page"


def test_rows_name_only_settings_that_exist():
    for spec in SETTINGS.values():
        remedies = spec.remedy + spec.switch_remedy + spec.infiniband_remedy
        fields = {field for _, field, _, _ in Formatter().parse(remedies) if field} - {"value", "port", "adapter"}
        assert {*fields, *spec.only_on, *filter(None, [spec.follows])} <= SETTINGS.keys()


def test_no_setting_has_the_name_of_another_column_of_a_recording():
    assert [name for name, count in Counter([*LABELS, *CATALOGUE]).items() if count > 1] == []


def test_packed_settings_read_as_the_dictionary_that_they_were():
    plain = {("eth0", "mtu"): "9000", ("", "gpus"): "8", ("eth0", "netdev"): "eth0", ("eth1", "mtu"): "1500"}
    packed = PackedSettings(plain)
    assert dict(packed) == dict(packed.items()) == plain and len(packed) == 4
    assert packed == PackedSettings(dict(reversed(plain.items()))) != PackedSettings(plain | {("", "gpus"): "4"})
    assert packed.get(("eth1", "netdev")) is packed.get(("eth2", "mtu")) is None

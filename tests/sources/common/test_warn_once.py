import logging

from collector.sources.common.warn_once import WarnOnce


def test_each_warning_is_logged_once_and_their_number_is_bounded(caplog):
    warn = WarnOnce(logging.getLogger("source"), "ufm_1: ")
    for warning in ("100% odd", "other", "100% odd", *map(str, range(1000))):
        warn(warning)
    assert caplog.messages[:3] == ["ufm_1: 100% odd", "ufm_1: other", "ufm_1: 0"]
    assert len(caplog.messages) == 100

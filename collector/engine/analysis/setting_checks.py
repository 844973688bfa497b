"""The checks that span several settings. Each is in a file of its own, and `misconfigured` runs them all."""

from collector.engine.analysis.gpudirect import check_gpudirect
from collector.engine.analysis.wrong_settings import SettingCheck

CHECKS: tuple[SettingCheck, ...] = (check_gpudirect,)

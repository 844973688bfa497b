"""The checks that span several settings. Each is in a file of its own, and `misconfigured` runs them all."""

from collector.engine.analysis.wrong_settings import SettingCheck

CHECKS: tuple[SettingCheck, ...] = ()

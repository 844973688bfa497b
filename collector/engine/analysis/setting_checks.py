"""The checks that span several settings. Each is in a file of its own, and `misconfigured` runs them all."""

from collector.engine.analysis.gpudirect import check_gpudirect
from collector.engine.analysis.roce.pinned_gids import check_pinned_gids
from collector.engine.analysis.roce.shared_subnets import check_shared_subnets
from collector.engine.analysis.wrong_settings import SettingCheck

CHECKS: tuple[SettingCheck, ...] = (
    check_pinned_gids,
    check_shared_subnets,
    check_gpudirect,
)

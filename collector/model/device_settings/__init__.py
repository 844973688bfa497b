"""The catalogue of settings. Their names are public: on the wire, in recordings and in history."""

from collector.model.device_settings import identity, nvlink, pcie, roce, subnet
from collector.model.device_settings.spec import Alike, Effect, FarEnd, SettingScope, SettingSpec
from collector.model.errors import InputError

__all__ = ["SETTINGS", "Alike", "Effect", "FarEnd", "SettingScope", "SettingSpec", "causes_that", "checked_setting"]

SETTINGS: dict[str, SettingSpec] = {
    **identity.ROWS,
    **roce.ROWS,
    **pcie.ROWS,
    **subnet.ROWS,
    **nvlink.ROWS,
}


def causes_that(effect: Effect) -> frozenset[str]:
    return frozenset(spec.cause for spec in SETTINGS.values() if effect in spec.effect)


def checked_setting(name: str, text: str) -> str:
    """One spelling for each value."""
    if SETTINGS[name].type is int:
        if not (text.isascii() and text.isdecimal() and len(text) <= 15):
            raise InputError(f"{name} {text[:40]!r} is not a whole number of up to 15 digits")
        return str(int(text))
    longest = SETTINGS[name].longest
    if not (0 < len(text) <= longest and text.isprintable()):
        raise InputError(f"{name} {text[:40]!r} must be 1 to {longest} printable characters")
    return text

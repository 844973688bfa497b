"""The catalogue of settings. Their names are public: on the wire, in recordings and in history."""

from collector.model.device_settings import identity, nvlink, pcie, subnet
from collector.model.device_settings.spec import Alike, FarEnd, SettingScope, SettingSpec
from collector.model.errors import InputError
from collector.model.samples import MAX_NAME_LENGTH

__all__ = ["SETTINGS", "Alike", "FarEnd", "SettingScope", "SettingSpec", "checked_setting"]

SETTINGS: dict[str, SettingSpec] = {
    **identity.ROWS,
    **pcie.ROWS,
    **subnet.ROWS,
    **nvlink.ROWS,
}


def checked_setting(name: str, text: str) -> str:
    """One spelling for each value."""
    if SETTINGS[name].type is int:
        if not (text.isascii() and text.isdecimal() and len(text) <= 15):
            raise InputError(f"{name} {text[:40]!r} is not a whole number of up to 15 digits")
        return str(int(text))
    if not (0 < len(text) <= MAX_NAME_LENGTH and text.isprintable()):
        raise InputError(f"{name} {text[:40]!r} must be 1 to {MAX_NAME_LENGTH} printable characters")
    return text

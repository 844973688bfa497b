"""The ends of a cable in a technician's words. `prefix` is `peer_` for the far end of a report's row."""

from collections.abc import Mapping
from typing import Any


def end_in_words(cable: Mapping[str, Any], prefix: str = "") -> str:
    """Such as `leaf1 swp3 (rack N1, U40, label C17)`."""
    if not cable[f"{prefix}device"]:
        return "not known"
    where = place_in_words(cable, prefix)
    return f"{cable[f'{prefix}device']} {cable[f'{prefix}port']}" + (f" ({where})" if where else "")


def place_in_words(cable: Mapping[str, Any], prefix: str = "") -> str:
    forms = {"rack": "rack {}", "height": "U{:g}", "label": "label {}"}
    return ", ".join(
        form.format(value) for name, form in forms.items() if (value := cable.get(prefix + name)) is not None
    )

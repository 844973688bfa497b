"""A JSON object, as it is served or stored."""

from typing import Any, TypeAlias

Document: TypeAlias = dict[str, Any]

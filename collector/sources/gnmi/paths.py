"""gNMI paths as tuples of steps. `interface[name=swp1]` is two steps: the list, then the keys of one entry."""

import re
from functools import lru_cache
from typing import TypeAlias

from gnmi_pb import gnmi_pb2  # type: ignore[import-untyped]

from collector.model.errors import InputError

Keys: TypeAlias = tuple[tuple[str, str], ...]
PathStep: TypeAlias = str | Keys

_KEY = re.compile(r"\[([^=\[\]]+)=((?:[^\]\\]|\\.)*)\]")
_ELEMENT = re.compile(rf"([^/\[\]]+)((?:{_KEY.pattern})*)(?:/|\Z)")
# A letter must follow, so that SONiC's queue `Ethernet0:3` keeps its port.
_MODULE = re.compile(r"[A-Za-z_][\w.-]*:(?=[A-Za-z_])")


def without_module(name: str) -> str:
    """`openconfig-if-ethernet:SPEED_400GB` and `SPEED_400GB` are one name."""
    prefix = _MODULE.match(name) if ":" in name else None
    return name[prefix.end() :] if prefix else name


def parse_path(text: str) -> tuple[PathStep, ...]:
    steps: list[PathStep] = []
    position = int(text.startswith("/"))
    while position < len(text):
        if not (element := _ELEMENT.match(text, position)):
            raise InputError(f"{text[:200]!r} is not a gNMI path such as /interfaces/interface[name=*]/state")
        steps.append(without_module(element[1]))
        if keys := _KEY.findall(element[2]):
            steps.append(tuple(sorted((name, re.sub(r"\\(.)", r"\1", value)) for name, value in keys)))
        position = element.end()
    return tuple(steps)


def encode_path(text: str, origin: str = "") -> gnmi_pb2.Path:
    path = gnmi_pb2.Path(origin=origin)
    for step in parse_path(text):
        if isinstance(step, str):
            path.elem.add(name=step)
        else:
            path.elem[-1].key.update(dict(step))
    return path


@lru_cache(maxsize=16_384)
def decode_path(encoded: bytes) -> tuple[bytes, tuple[PathStep, ...]]:
    """Also returns the first equal `encoded` seen, so that all ports and targets share one copy of it."""
    path = gnmi_pb2.Path.FromString(encoded)
    if not path.elem:  # targets older than gNMI 0.4 send the elements as text
        return encoded, parse_path("/".join(path.element))
    steps: list[PathStep] = []
    for element in path.elem:
        if element.name:
            steps.append(without_module(element.name))
        if element.key:
            steps.append(tuple(sorted(element.key.items())))
    return encoded, tuple(steps)

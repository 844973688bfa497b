"""An update as it crosses the broker.

A version byte, then one zlib stream: the length of the header (four bytes, little-endian), the header in JSON, the
declarations that ride along as the wire's messages, and the summary as little-endian float32, split into byte planes.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError
from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt

from collector.model.arrays import Floats
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.samples import MAX_PORTS_PER_DEVICE, Declaration
from collector.model.updates import COUNTED, SIGNAL, SIGNALS, Finding, Tally, Update
from collector.wire import telemetry_pb2 as pb
from collector.wire.facts import decode_facts, encode_facts

VERSION = 1
# A device's facts go along when they change, and again after this long, for a diagnoser that has missed them.
RESTATE_FACTS_S = 60.0
MOST_PORTS = 32_768
_MOST_UNPACKED_BYTES = 64 << 20
# The other two only name devices: those that the shard is waiting for, and those that it has turned away.
Purpose: TypeAlias = Literal["samples", "overdue", "dismissed"]


class Origin(NamedTuple):
    """Which run of a shard made a message, and how many it had made. A reader can tell that it missed some."""

    run: str
    serial: int


class DeviceEntry(NamedTuple):
    device: str
    digest: str
    ports: Annotated[int, Field(ge=0, le=MAX_PORTS_PER_DEVICE)]
    time: FiniteFloat
    declaration_bytes: NonNegativeInt  # 0: it went along with an earlier message


class CountedRises(BaseModel):
    """Of one kind."""

    ports: list[Annotated[int, Field(ge=0, lt=MOST_PORTS)]]
    counts: list[Annotated[FiniteFloat, Field(gt=0)]]


class MessageHeader(BaseModel):
    origin: Origin
    now: FiniteFloat
    listening_since: FiniteFloat
    purpose: Purpose
    signals: list[str]  # named, so that shards and diagnosers can be upgraded one at a time
    devices: list[DeviceEntry]
    findings: list[tuple[str, str, NonNegativeInt, FiniteFloat, FiniteFloat, bool, dict[str, Any]]]
    spans_s: list[Annotated[FiniteFloat, Field(ge=0)]] = []  # without them, history counts the time as unwatched
    rises: dict[str, CountedRises] = {}
    resumed: list[NonNegativeInt] = []  # positions in `devices`
    facts: dict[str, str] = {}  # by device, the wire's message in Base64


class Message(NamedTuple):
    header: MessageHeader
    declarations: dict[str, bytes]
    summary: Floats
    findings: list[Finding]
    tally: Tally | None


def digest(serialized: bytes) -> str:
    return hashlib.blake2b(serialized, digest_size=8).hexdigest()


def write_facts(facts: DeviceFacts) -> str:
    """Compressed by themselves, since both ends keep the text of each device."""
    return base64.b64encode(zlib.compress(encode_facts(facts).SerializeToString())).decode()


def read_facts(text: str, declaration: Declaration) -> DeviceFacts:
    try:
        unpacker = zlib.decompressobj()
        blob = unpacker.decompress(base64.b64decode(text), _MOST_UNPACKED_BYTES)
        if not unpacker.eof:
            raise ValueError("they are cut short, or too large")
        return decode_facts(pb.Facts.FromString(blob), declaration)
    except (DecodeError, ValueError, zlib.error) as error:
        raise InputError(f"not facts: {error}") from None


def encode(
    update: Update,
    origin: Origin,
    declared: Sequence[tuple[str, bytes]],
    purpose: Purpose,
    facts: Mapping[str, str] | None = None,
) -> bytes:
    """`declared` has each device's digest, and its serialized declaration or nothing. `facts` are as written."""
    signals = SIGNALS if update.declarations and purpose == "samples" else ()
    devices = [
        (each.device, digest, len(each.ports), time, len(blob))
        for each, time, (digest, blob) in zip(update.declarations, update.times.tolist(), declared, strict=True)
    ]
    header = {"origin": origin, "now": update.now, "listening_since": update.listening_since, "purpose": purpose}
    header |= {"signals": signals, "devices": devices, "findings": update.findings}
    if update.tally and signals:
        header |= {"spans_s": update.tally.spans_s.tolist(), "rises": _rises(update.tally)}
        if resumed := np.flatnonzero(update.tally.is_resumed).tolist():
            header["resumed"] = resumed
    if facts:
        header["facts"] = facts
    text = json.dumps(header, separators=(",", ":")).encode()
    # The high bytes of one signal hardly differ between ports, so apart from the low ones they shrink to little.
    planes = np.ascontiguousarray(update.summary[: len(signals)], "<f4").reshape(-1, 1).view(np.uint8).T
    parts = [len(text).to_bytes(4, "little"), text, *(blob for _, blob in declared), planes.tobytes()]
    return bytes([VERSION]) + zlib.compress(b"".join(parts), 1)


def decode(data: bytes) -> Message:
    if data[:1] != bytes([VERSION]):
        raise InputError(f"an update has format {data[0] if data else 0}, and this release reads {VERSION}")
    try:
        unpacker = zlib.decompressobj()
        body = unpacker.decompress(data[1:], _MOST_UNPACKED_BYTES)
        if not unpacker.eof:
            raise ValueError("it is cut short, or too large")
        return _parse(body)
    except (zlib.error, ValueError) as error:
        raise InputError(f"an update is malformed: {str(error)[:200]}") from None


def _parse(body: bytes) -> Message:
    at = 4 + int.from_bytes(body[:4], "little")
    header, declarations = MessageHeader.model_validate_json(body[4:at]), {}
    for entry in header.devices:
        if entry.declaration_bytes:
            declarations[entry.device] = body[at : (at := at + entry.declaration_bytes)]
    counts = {entry.device: entry.ports for entry in header.devices}
    findings, ports = [Finding(*each) for each in header.findings], sum(counts.values())
    if len(counts) < len(header.devices) or ports > MOST_PORTS:
        raise ValueError("it has a device twice, or too many ports")
    if any(finding.port >= counts.get(finding.device, 0) for finding in findings):
        raise ValueError("it has a finding at no port")
    planes = np.frombuffer(body, np.uint8, offset=at).reshape(4, len(header.signals) * ports)
    values = np.stack(list(planes), axis=1).view("<f4").reshape(len(header.signals), ports)
    if tuple(header.signals) == SIGNALS:
        return Message(header, declarations, values, findings, _tally(header, ports))
    summary = np.full((len(SIGNALS), ports), np.nan, np.float32)
    for name, row in zip(header.signals, values, strict=True):
        if name in SIGNAL:
            summary[SIGNAL[name]] = row
    return Message(header, declarations, summary, findings, _tally(header, ports))


def _rises(tally: Tally) -> dict[str, Any]:
    return {
        name: {"ports": tally.ports[found].tolist(), "counts": tally.counts[found].tolist()}
        for kind, name in enumerate(COUNTED)
        if (found := tally.kinds == kind).any()
    }


def _tally(header: MessageHeader, ports: int) -> Tally | None:
    if header.purpose != "samples":
        return None
    if len(spans_s := header.spans_s or [0.0] * len(header.devices)) != len(header.devices):
        raise ValueError("its spans do not match its devices")
    rises = np.zeros((len(COUNTED), ports))
    for kind, name in enumerate(COUNTED):
        if found := header.rises.get(name):
            if len(found.ports) != len(found.counts) or max(found.ports, default=-1) >= ports:
                raise ValueError("it has a rise at no port")
            rises[kind, found.ports] = found.counts
    return Tally.of(np.array(spans_s), rises, np.isin(np.arange(len(header.devices)), header.resumed))

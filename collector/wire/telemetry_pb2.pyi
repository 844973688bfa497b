from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class StreamRequest(_message.Message):
    __slots__ = ("send_time_ns", "declaration", "report", "probe_offer", "facts")
    SEND_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    DECLARATION_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    PROBE_OFFER_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    send_time_ns: int
    declaration: Declaration
    report: Report
    probe_offer: ProbeOffer
    facts: Facts
    def __init__(self, send_time_ns: _Optional[int] = ..., declaration: _Optional[_Union[Declaration, _Mapping]] = ..., report: _Optional[_Union[Report, _Mapping]] = ..., probe_offer: _Optional[_Union[ProbeOffer, _Mapping]] = ..., facts: _Optional[_Union[Facts, _Mapping]] = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ("acknowledged_sequence", "probe_plan")
    ACKNOWLEDGED_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    PROBE_PLAN_FIELD_NUMBER: _ClassVar[int]
    acknowledged_sequence: int
    probe_plan: ProbePlan
    def __init__(self, acknowledged_sequence: _Optional[int] = ..., probe_plan: _Optional[_Union[ProbePlan, _Mapping]] = ...) -> None: ...

class Declaration(_message.Message):
    __slots__ = ("device", "fabric", "interval_seconds", "ports", "columns", "boot_id", "agent_id", "role", "rack", "aliases", "source")
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    FABRIC_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PORTS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BOOT_ID_FIELD_NUMBER: _ClassVar[int]
    AGENT_ID_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    RACK_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    device: str
    fabric: str
    interval_seconds: float
    ports: _containers.RepeatedCompositeFieldContainer[Port]
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    boot_id: str
    agent_id: str
    role: str
    rack: str
    aliases: _containers.RepeatedScalarFieldContainer[str]
    source: str
    def __init__(self, device: _Optional[str] = ..., fabric: _Optional[str] = ..., interval_seconds: _Optional[float] = ..., ports: _Optional[_Iterable[_Union[Port, _Mapping]]] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., boot_id: _Optional[str] = ..., agent_id: _Optional[str] = ..., role: _Optional[str] = ..., rack: _Optional[str] = ..., aliases: _Optional[_Iterable[str]] = ..., source: _Optional[str] = ...) -> None: ...

class Port(_message.Message):
    __slots__ = ("name", "neighbor_device", "neighbor_port", "module_serial", "description", "domain", "aliases", "module_vendor", "module_part_number", "module_firmware")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOR_DEVICE_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOR_PORT_FIELD_NUMBER: _ClassVar[int]
    MODULE_SERIAL_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    DOMAIN_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    MODULE_VENDOR_FIELD_NUMBER: _ClassVar[int]
    MODULE_PART_NUMBER_FIELD_NUMBER: _ClassVar[int]
    MODULE_FIRMWARE_FIELD_NUMBER: _ClassVar[int]
    name: str
    neighbor_device: str
    neighbor_port: str
    module_serial: str
    description: str
    domain: str
    aliases: _containers.RepeatedScalarFieldContainer[str]
    module_vendor: str
    module_part_number: str
    module_firmware: str
    def __init__(self, name: _Optional[str] = ..., neighbor_device: _Optional[str] = ..., neighbor_port: _Optional[str] = ..., module_serial: _Optional[str] = ..., description: _Optional[str] = ..., domain: _Optional[str] = ..., aliases: _Optional[_Iterable[str]] = ..., module_vendor: _Optional[str] = ..., module_part_number: _Optional[str] = ..., module_firmware: _Optional[str] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("name", "width", "saturates")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    SATURATES_FIELD_NUMBER: _ClassVar[int]
    name: str
    width: int
    saturates: bool
    def __init__(self, name: _Optional[str] = ..., width: _Optional[int] = ..., saturates: _Optional[bool] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("sequence", "sample_time_ns", "values", "absent")
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ABSENT_FIELD_NUMBER: _ClassVar[int]
    sequence: int
    sample_time_ns: int
    values: _containers.RepeatedScalarFieldContainer[int]
    absent: bytes
    def __init__(self, sequence: _Optional[int] = ..., sample_time_ns: _Optional[int] = ..., values: _Optional[_Iterable[int]] = ..., absent: _Optional[bytes] = ...) -> None: ...

class Facts(_message.Message):
    __slots__ = ("settings", "reads_log", "events")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    READS_LOG_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    settings: _containers.RepeatedCompositeFieldContainer[Setting]
    reads_log: bool
    events: _containers.RepeatedCompositeFieldContainer[LogEvent]
    def __init__(self, settings: _Optional[_Iterable[_Union[Setting, _Mapping]]] = ..., reads_log: _Optional[bool] = ..., events: _Optional[_Iterable[_Union[LogEvent, _Mapping]]] = ...) -> None: ...

class Setting(_message.Message):
    __slots__ = ("port", "name", "value")
    PORT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    port: str
    name: str
    value: str
    def __init__(self, port: _Optional[str] = ..., name: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class LogEvent(_message.Message):
    __slots__ = ("id", "time_ns", "kind", "text", "port", "address")
    ID_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    id: str
    time_ns: int
    kind: str
    text: str
    port: str
    address: str
    def __init__(self, id: _Optional[str] = ..., time_ns: _Optional[int] = ..., kind: _Optional[str] = ..., text: _Optional[str] = ..., port: _Optional[str] = ..., address: _Optional[str] = ...) -> None: ...

class ProbeOffer(_message.Message):
    __slots__ = ("ports",)
    PORTS_FIELD_NUMBER: _ClassVar[int]
    ports: _containers.RepeatedCompositeFieldContainer[ProbingPort]
    def __init__(self, ports: _Optional[_Iterable[_Union[ProbingPort, _Mapping]]] = ...) -> None: ...

class ProbingPort(_message.Message):
    __slots__ = ("name", "address")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    name: str
    address: str
    def __init__(self, name: _Optional[str] = ..., address: _Optional[str] = ...) -> None: ...

class ProbePlan(_message.Message):
    __slots__ = ("peers",)
    PEERS_FIELD_NUMBER: _ClassVar[int]
    peers: _containers.RepeatedCompositeFieldContainer[ProbePeer]
    def __init__(self, peers: _Optional[_Iterable[_Union[ProbePeer, _Mapping]]] = ...) -> None: ...

class ProbePeer(_message.Message):
    __slots__ = ("port", "address", "membership", "offered_ago_seconds")
    PORT_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    MEMBERSHIP_FIELD_NUMBER: _ClassVar[int]
    OFFERED_AGO_SECONDS_FIELD_NUMBER: _ClassVar[int]
    port: str
    address: str
    membership: int
    offered_ago_seconds: float
    def __init__(self, port: _Optional[str] = ..., address: _Optional[str] = ..., membership: _Optional[int] = ..., offered_ago_seconds: _Optional[float] = ...) -> None: ...

import math
from contextlib import suppress

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.engine import Engine
from collector.model.catalogue import CATALOGUE, Domain, Role, is_counter
from collector.model.errors import InputError
from collector.model.samples import Column, Declaration, Endpoint, Make, Port, Report
from collector.store.events import Event, alert_event
from collector.wire import telemetry_pb2 as pb
from collector.wire.codec import Decoder, encode_declaration, encode_report

NOW = 1_767_225_600.0
names = st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=8)
places = st.sampled_from(["a", "b", "a.example"])
ports = st.builds(
    Port,
    names | places,
    st.none() | st.builds(Endpoint, places, places),
    names | st.just(""),
    st.text(max_size=8),
    st.none() | st.sampled_from(Domain),
    st.lists(places, max_size=2).map(tuple),
    *[names | st.just("")] * len(Make._fields),
)
column_names = st.sampled_from(sorted(CATALOGUE)) | st.sampled_from(
    ["oper_up", "admin_up", "speed_gbps", "fec", "pre_fec_ber", "module_temp_c", "rx_power_dbm", "crc_errors", "rtt_us"]
)
columns = st.builds(Column, column_names, st.integers(0, 64), st.just(False)) | st.builds(
    Column, column_names, st.integers(1, 64), st.just(True)
)
declarations = st.builds(
    Declaration,
    places,
    st.lists(ports, max_size=3, unique_by=lambda port: port.name).map(tuple),
    st.lists(columns, max_size=12, unique_by=lambda column: column.name).map(tuple),
    st.floats(1, 60),
    boot_id=names,
    role=st.none() | st.sampled_from(Role),
    aliases=st.lists(places, max_size=2).map(tuple),
)


def reports(declaration, time):
    reals = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 1.0, -1.0, 1e-4, 400.0])
    cells = {each.name: st.integers(0, 2**64 - 1) if is_counter(each.name) else reals for each in declaration.columns}
    row, count = st.fixed_dictionaries(cells) | st.fixed_dictionaries({}, optional=cells), len(declaration.ports)
    return st.lists(row, min_size=count, max_size=count).map(lambda rows: Report.from_values(declaration, time, rows))


def carried(report):
    decoder = Decoder(pb.Declaration.FromString(encode_declaration(report.declaration, "").SerializeToString()))
    return decoder.decode(pb.Report.FromString(encode_report(report, 1).SerializeToString()))


@given(declarations.flatmap(lambda declaration: reports(declaration, NOW)))
def test_a_report_crosses_the_wire_unchanged(report):
    arrived, rows = carried(report), range(len(report.values))
    assert (arrived.declaration, arrived.time) == (report.declaration, report.time)
    assert [arrived.port_values(row) for row in rows] == [report.port_values(row) for row in rows]


@pytest.mark.slow
@settings(max_examples=300)
@given(
    declarations.flatmap(lambda declaration: reports(declaration, NOW)),
    st.booleans(),
    st.integers(0, 10_000),
    st.integers(0, 4),
    st.binary(max_size=4),
)
def test_damaged_bytes_give_a_well_formed_report_or_a_refusal(report, in_declaration, at, removed, inserted):
    encoded = [
        encode_report(report, 1).SerializeToString(),
        encode_declaration(report.declaration, "").SerializeToString(),
    ]
    at %= len(whole := encoded[in_declaration])
    encoded[in_declaration] = whole[:at] + inserted + whole[at + removed :]
    with suppress(InputError, DecodeError):
        decoded = Decoder(pb.Declaration.FromString(encoded[1])).decode(pb.Report.FromString(encoded[0]))
        assert decoded.values.shape == (len(decoded.declaration.ports), len(decoded.declaration.columns))
        assert all(
            math.isfinite(each) for row in range(len(decoded.values)) for each in decoded.port_values(row).values()
        )


@pytest.mark.slow
@settings(max_examples=60)
@given(st.data())
def test_nothing_that_the_decoder_accepts_breaks_the_round_that_it_shares_with_others(data):
    engine, now = Engine(), NOW
    for declaration in data.draw(st.lists(declarations, min_size=1, max_size=3)):
        for report in data.draw(st.lists(reports(declaration, 0), min_size=1, max_size=3)) * 3:
            now += declaration.interval_s
            report.time = now
            for alert in engine.step([carried(report)], now):
                assert Event.decode(alert_event(alert.to_json(with_series=True)).encode()).key == alert.id
    assert not engine.ports.failures and not engine.diagnoser.stage.failures


def message(**changes):
    fields = {
        "device": "leaf01",
        "interval_seconds": 10,
        "ports": [{"name": "swp1"}],
        "columns": [{"name": "rx_bytes"}],
    }
    return pb.Declaration(**fields | changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"device": " "}, "device is empty"),
        ({"device": "x" * 129}, "128 characters"),
        ({"device": "leaf\n01"}, "printable"),
        ({"interval_seconds": 0.5}, "from 1 to 60"),
        ({"interval_seconds": math.nan}, "from 1 to 60"),
        ({"ports": [{"name": "swp1"}] * 2}, "swp1 is declared twice"),
        ({"ports": [{"name": "swp1"}] * 2049}, "2048 ports"),
        ({"ports": [{"name": "swp1"}] * 2048, "columns": [{"name": "x"}] * 300}, "would not fit a message"),
        ({"columns": [{"name": "rx_bytes"}] * 2}, "rx_bytes is declared twice"),
        ({"columns": [{"name": "rx_bytes", "width": 65}]}, "width 65"),
        ({"columns": [{"name": "rx_bytes", "saturates": True}]}, "given if it saturates"),
        ({"columns": [{"name": "RxBytes"}]}, "no column has a known name"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_cause(changes, cause):
    with pytest.raises(InputError, match=cause):
        Decoder(message(**changes))


def test_columns_and_words_from_a_later_release_are_passed_over():
    decoder = Decoder(message(role="teleporter", columns=[{"name": "qubits"}, {"name": "rx_bytes"}]))
    report = decoder.decode(pb.Report(sample_time_ns=int(NOW * 1e9), values=[1, 2], absent=b"\x01"))
    assert (report.declaration.role, report.port_values(0)) == (None, {"rx_bytes": 2})


def test_nan_may_fill_a_cell_that_is_marked_absent():
    nan = int(np.float64("nan").view(np.uint64))
    report = pb.Report(sample_time_ns=int(NOW * 1e9), values=[nan], absent=b"\x01")
    assert Decoder(message(columns=[{"name": "rtt_us"}])).decode(report).port_values(0) == {}


@pytest.mark.parametrize(
    ("of_device", "of_port", "message"),
    [
        (("a",) * 257, (), "a device may have 256 aliases"),
        ((), ("a",) * 9, "a port may have 8 aliases"),
        ((" ",), (), "a device alias is empty"),
        ((), ("a\n",), "a port alias .* must be printable"),
    ],
)
def test_aliases_have_limits(of_device, of_port, message):
    declaration = Declaration("leaf", (Port("p1", aliases=of_port),), (), aliases=of_device)
    with pytest.raises(InputError, match=message):
        Decoder(encode_declaration(declaration, ""))

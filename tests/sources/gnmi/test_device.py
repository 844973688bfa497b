import json

import pytest
from gnmi_pb import gnmi_pb2 as pb
from hypothesis import given
from hypothesis import strategies as st

from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.sources.gnmi import tree
from collector.sources.gnmi.device import EXPIRY_INTERVALS
from tests.sources.gnmi.targets import SWP1, T0, Switch, built_in_profiles, notification, ports_of

OCTETS, DISCARDS, STATUS = "state/counters/in-octets", "state/counters/in-discards", "state/oper-status"
BIG = 2**63 + 5


def read_time(report, name, row=0):
    if report.read_times is None:
        return report.time
    index = [column.name for column in report.declaration.columns].index(name)
    return report.read_times[row, min(index, report.read_times.shape[1] - 1)]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pb.TypedValue(uint_val=BIG), BIG),
        (pb.TypedValue(uint_val=0), 0),
        (pb.TypedValue(int_val=7), 7),
        (pb.TypedValue(string_val=str(BIG)), BIG),
        (pb.TypedValue(ascii_val="12"), 12),
        (pb.TypedValue(json_val=b"%d" % BIG), BIG),
        (pb.TypedValue(json_ietf_val=b'"%d"' % BIG), BIG),
        (pb.TypedValue(json_ietf_val=b'{"openconfig-interfaces:in-octets": "9"}'), 9),
        (pb.TypedValue(double_val=3.0), 3),
        (pb.TypedValue(double_val=1e19), None),
        (pb.TypedValue(int_val=-1), None),
        (pb.TypedValue(string_val="N/A"), None),
        (pb.TypedValue(string_val=str(2**64)), None),
        (pb.TypedValue(json_val=b"{"), None),
        (pb.TypedValue(json_val=b'"5'), None),
        (pb.TypedValue(json_val=b"%d" % 2**64), None),
        (pb.TypedValue(json_val=b'"%d"' % (2**64 - 2)), 2**64 - 2),
        (pb.TypedValue(json_ietf_val=b'"12345678"'), 12345678),
        (pb.TypedValue(), None),
    ],
)
def test_a_counter_is_exact_in_every_encoding_or_else_absent(value, expected):
    switch = Switch().send(SWP1, {OCTETS: 1, DISCARDS: 2}).send(SWP1, {OCTETS: value}, T0 + 10)
    values = switch.values()
    assert (values.get("rx_bytes"), values["rx_discards"]) == (expected, 2)


@pytest.mark.parametrize(
    "value",
    [
        pb.TypedValue(double_val=-2.5),
        pb.TypedValue(float_val=-2.5),
        pb.TypedValue(decimal_val=pb.Decimal64(digits=-250, precision=2)),
        pb.TypedValue(json_ietf_val=b'"-2.50"'),
    ],
)
def test_a_gauge_reads_alike_in_every_encoding(value):
    switch = Switch().send(SWP1, {STATUS: "UP"})
    switch.send("/components/component[name=swp1]", {"transceiver/state/input-power/instant": value})
    assert switch.values()["rx_power_dbm"] == -2.5


@pytest.mark.parametrize(
    ("prefix", "path", "value"),
    [
        ("/", f"{SWP1}/{OCTETS}", 5),
        ("/openconfig-interfaces:interfaces", f"interface[name=swp1]/{OCTETS}", 5),
        (f"{SWP1}/{OCTETS}", "/", 5),
        (SWP1, "state", {"openconfig-interfaces:counters": {"in-octets": "5", "other": "6"}}),
        ("/", "/", {"oc:interfaces": {"interface": [{"name": "swp1", "state": {"counters": {"in-octets": "5"}}}]}}),
        ("/interfaces", "interface", [{"name": "swp1", "state": {"counters": {"in-octets": 5}}}]),
        ("/", "interfaces", {"interface": {"swp1": {"state": {"counters": {"in-octets": 5}}}}}),
    ],
)
def test_it_makes_no_difference_where_prefix_path_and_subtree_meet(prefix, path, value):
    assert ports_of(Switch().send(prefix, {path: value}).report()) == {"swp1": {"rx_bytes": 5}}


def test_leaves_that_arrive_apart_keep_their_own_times_and_state_stays_true():
    switch = Switch().send(SWP1, {STATUS: "UP", OCTETS: 1, DISCARDS: 1})
    first = switch.report()
    second = switch.send(SWP1, {OCTETS: 2}, T0 + 10).report(T0 + 10)
    assert first.read_times is None and second.declaration is first.declaration
    assert [read_time(second, name) for name in ("rx_bytes", "rx_discards", "oper_up")] == [T0 + 10, T0, T0 + 10]
    assert second.port_values(0)["oper_up"] == 1


def test_a_gauge_is_reported_once_for_each_time_that_it_is_read():
    switch = Switch().send(SWP1, {OCTETS: 1, "ethernet/state/pre-fec-ber/instant": 1e-4})
    assert switch.values() == {"rx_bytes": 1, "pre_fec_ber": 1e-4}
    assert switch.send(SWP1, {OCTETS: 2}, T0 + 10).values() == {"rx_bytes": 2}


def test_a_late_notification_is_ignored_but_a_clock_that_was_set_back_is_followed():
    switch = Switch().send(SWP1, {OCTETS: 20}, T0 + 10).send(SWP1, {OCTETS: 10}, T0, arrival=T0 + 10)
    assert switch.values() == {"rx_bytes": 20}
    report = switch.send(SWP1, {OCTETS: 30}, T0 - 3580, arrival=T0 + 20).report(T0 + 20)
    assert (report.port_values(0), report.time + report.clock_offset) == ({"rx_bytes": 30}, T0 + 20)


def test_a_clock_an_hour_ahead_is_an_offset_and_a_short_delay_is_none():
    assert Switch().send(SWP1, {OCTETS: 1}, T0 + 3600, arrival=T0).report().clock_offset == -3600
    assert Switch().send(SWP1, {OCTETS: 1}, T0, arrival=T0 + 0.4).report().clock_offset == 0


def test_milliseconds_in_the_timestamp_are_named():
    switch = Switch().send(SWP1, {OCTETS: 1}, T0 / 1e6, arrival=T0)
    assert switch.report() is None and "not Unix nanoseconds" in switch.device.problem


def test_under_last_change_stamps_an_old_value_is_a_reading_now():
    switch, old = Switch("arista"), T0 - 8 * 86_400
    for now in (T0, T0 + 10):
        report = switch.send(SWP1, {DISCARDS: 3}, old, arrival=now).report(now)
        assert (report.time, report.read_times, report.clock_offset, switch.device.clock_offset) == (now, None, 0, 0)
    report = switch.send(SWP1, {OCTETS: 9}, T0 + 19, arrival=T0 + 20).report(T0 + 20)
    assert (read_time(report, "rx_bytes"), read_time(report, "rx_discards")) == (T0 + 19, T0 + 20)


def test_under_last_change_stamps_skew_shows_in_what_changes():
    switch = Switch("arista")
    for step in range(3):
        now = T0 + 10 * step
        report = switch.send(SWP1, {OCTETS: step}, now + 3600, arrival=now).report(now)
    assert (switch.device.clock_offset, report.time + report.clock_offset) == (-3600, now)


def test_deletes_remove_subtrees_before_the_updates_of_the_same_notification():
    switch = Switch().send(SWP1, {OCTETS: 1, DISCARDS: 2}).send("/interfaces/interface[name=swp2]", {OCTETS: 3})
    switch.send(SWP1, {OCTETS: 4}, T0 + 1, deletes=["state"])
    assert ports_of(switch.report()) == {"swp1": {"rx_bytes": 4}, "swp2": {"rx_bytes": 3}}
    assert list(ports_of(switch.send("/interfaces", deletes=["interface[name=swp2]"]).report())) == ["swp1"]
    assert switch.send("/interfaces", deletes=["interface[name=*]/state"]).report() is None


def test_an_atomic_notification_replaces_all_under_its_prefix():
    switch = Switch().send(SWP1, {OCTETS: 1, DISCARDS: 2}).send(SWP1, {OCTETS: 4}, T0 + 10, atomic=True)
    assert switch.values() == {"rx_bytes": 4}


def test_a_port_that_is_no_longer_sampled_ages_out_but_state_sent_once_does_not():
    switch = Switch().send(SWP1, {STATUS: "UP"}).send("/interfaces/interface[name=swp2]", {OCTETS: 1})
    for step in range(2 * EXPIRY_INTERVALS):
        report = switch.send(SWP1, {OCTETS: step}, T0 + 10 * step).report(T0 + 10 * step)
    assert ports_of(report) == {"swp1": {"oper_up": 1, "rx_bytes": step}}


def test_names_that_come_and_go_stay_under_the_limit_and_names_that_pile_up_do_not(monkeypatch):
    monkeypatch.setattr(tree, "MAX_NODES", 200)
    switch = Switch()
    for step in range(200):
        gone = [f"interface[name=swp{step - 1}]"]
        switch.send("/interfaces", {f"interface[name=swp{step}]/{OCTETS}": 1}, deletes=gone).report()
    with pytest.raises(InputError, match="more than 200 paths"):
        switch.send("/interfaces", {f"interface[name=more{port}]/{OCTETS}": 1 for port in range(60)})


def test_the_declaration_changes_with_the_neighbour_and_only_then():
    lldp = "/lldp/interfaces/interface[name=swp1]/neighbors"
    by_mac = {"system-name": "gpu1", "port-id": "02:00:00:00:00:01", "port-description": "eth2"}
    switch = Switch().send(SWP1, {OCTETS: 1}).send(lldp, {"neighbor[id=1]/state": by_mac})
    first = switch.report().declaration
    assert first.ports[0].neighbor == Endpoint("gpu1", "eth2")
    assert switch.send(lldp, {"neighbor[id=1]/state": by_mac}, T0 + 10, deletes=["/"]).report().declaration is first
    switch.send(lldp, {"neighbor[id=2]/state": {"system-name": "spine\x1b1", "port-id": "Ethernet1/1"}}, T0 + 20)
    assert switch.report().declaration.ports[0].neighbor == Endpoint("spine1", "Ethernet1/1")


def _member_names(pattern):
    children = [*pattern.names.values(), *pattern.templates.values(), *pattern.entries.values()]
    return {*pattern.names, *(name for child in children for name in _member_names(child))}


_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["²", "٣", "1e999"])


@pytest.mark.slow
@given(data=st.data(), profile=st.sampled_from(["openconfig", "arista", "cumulus", "nvos", "srlinux", "sonic"]))
def test_any_json_gives_finite_values_or_none(data, profile):
    root = built_in_profiles()[profile].roots[""].matches[0].pattern
    names = st.sampled_from([*sorted(_member_names(root)), "name", "index", "swp1"])

    def subtree(pattern):
        """Follows the profile, or random JSON would never reach a leaf."""
        if pattern.rule or data.draw(st.integers(0, 9)) == 0:
            return data.draw(
                st.recursive(_SCALARS, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=4)
            )
        if pattern.entries:
            keys, entry = data.draw(st.sampled_from(list(pattern.entries.items())))
            content = subtree(entry)
            return [content | {name: "1" for name, _ in keys} if isinstance(content, dict) else content]
        name, child = data.draw(
            st.sampled_from([*pattern.names.items(), *(("1", each) for each in pattern.templates.values())])
        )
        return {name: subtree(child)}

    switch = Switch(profile)
    for _ in range(3):
        switch.send("/", {"/": pb.TypedValue(json_val=json.dumps(subtree(root)).encode())})
    if report := switch.report():
        json.dumps(ports_of(report), allow_nan=False)
        assert report.values.shape == (len(report.declaration.ports), len(report.declaration.columns))


def test_paths_sent_as_text_elements_are_read():
    update = pb.Update(path=pb.Path(element=OCTETS.split("/")), val=pb.TypedValue(uint_val=5))
    prefix = pb.Path(element=["interfaces", "interface[name=Ethernet1/1]"])
    response = pb.SubscribeResponse(update=pb.Notification(prefix=prefix, update=[update]))
    assert ports_of(Switch().receive(response).report()) == {"Ethernet1/1": {"rx_bytes": 5}}


def test_an_update_without_a_value_does_not_shift_the_others():
    response = notification(SWP1, {OCTETS: 10, DISCARDS: 20}, T0 + 10)
    response.update.update[0].ClearField("val")
    assert Switch().send(SWP1, {OCTETS: 1, DISCARDS: 2}).receive(response).values() == {"rx_discards": 20}


def test_the_last_of_a_repeated_path_counts():
    response = notification(SWP1, {OCTETS: 10}, T0 + 10)
    response.MergeFrom(notification(SWP1, {OCTETS: 20}, T0 + 10))
    del response.update.prefix.elem[2:]
    assert Switch().send(SWP1, {OCTETS: 1}).receive(response).values() == {"rx_bytes": 20}

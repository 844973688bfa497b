"""Public captures of real targets, served again over gRPC."""

import gzip
import json
import re

import pytest
from gnmi_pb import gnmi_pb2 as pb
from google.protobuf import json_format, text_format

from tests.sources.gnmi.targets import SYNC, notification, plain, ports_of, sending, serving, subscribed, until
from tests.support import SHARED

pytestmark = [pytest.mark.shared, pytest.mark.anyio]
CAPTURES = SHARED / "data/gnmi"


async def replay(profile, responses, now):
    async with (
        serving(sending(*responses, SYNC)) as address,
        subscribed(plain(address, profile=profile), clock=lambda: now) as (subscriptions, reports),
    ):
        await until(lambda: reports)
        return reports[0], subscriptions.status()[0]


async def test_aristas_eight_day_old_timestamps_are_neither_skew_nor_silence():
    text = gzip.decompress((CAPTURES / "arista-interface-counters.gnmic.json.gz").read_bytes()).decode()
    responses = [
        notification("/", {update["Path"]: next(iter(update["values"].values()))}, message["timestamp"] / 1e9)
        for message in map(json.loads, re.findall(r"(?ms)^\{$.*?^\}$", text))
        for update in message["updates"]
    ]
    now = 1616116205.0
    report, status = await replay("arista", responses, now)
    ports = ports_of(report)
    assert (status.updates, len(ports)) == (974, 73)
    assert {values["crc_errors"] for values in ports.values()} == {0}
    assert ports["Management1"]["tx_bytes"] == 7377429265
    assert (status.up, status.clock_offset_s, report.clock_offset, report.time) == (True, 0, 0, now)
    assert report.present is None and report.read_times.min() > now - 10


async def test_openconfig():
    messages = json.loads((CAPTURES / "openconfig-ethernet35-counters.protojson.json").read_text())
    responses = [json_format.ParseDict(message, pb.SubscribeResponse()) for message in messages]
    report, _ = await replay("openconfig", responses, 1704442118)
    names = ("rx_bytes", "tx_bytes", "rx_packets", "tx_packets", "rx_discards", "tx_discards", "crc_errors")
    assert ports_of(report) == {"Ethernet35": dict.fromkeys(names, 0)}


async def test_sr_linux():
    responses = [
        notification(
            f"/interface[name={event['tags']['interface_name']}]",
            {path.removeprefix("/interface/"): value for path, value in event["values"].items()},
            event["timestamp"] / 1e9,
        )
        for event in json.loads((CAPTURES / "srlinux-interface-stats.gnmic-event.json").read_text())
    ]
    values = ports_of((await replay("srlinux", responses, 1710890477))[0])["mgmt0"]
    assert (values["rx_bytes"], values["rx_packets"], values["rx_discards"]) == (35284165, 351770, 6377)


async def test_sonic_fec_histogram():
    (message,) = json.loads((CAPTURES / "sonic-cisco8000-fec-histogram.pygnmi.json").read_text())["notification"]
    response = notification("/", {each["path"]: each["val"] for each in message["update"]}, message["timestamp"] / 1e9)
    values = ports_of((await replay("sonic", [response], 1731590442))[0])["Ethernet0"]
    assert [values[f"fec_bin_{size}"] for size in range(4)] == [51285065114051, 433509717, 3632, 0]
    assert (values["fec_corrected_codewords"], values["fec_corrected_symbols"]) == (433513349, 433516981)
    assert values["fec_uncorrectable_codewords"] == values["pfc_rx_frames_p3"] == 0


async def test_sonic_pfc_counter_sent_as_a_string():
    text = (CAPTURES / "sonic-pfc-sample.prototext.txt").read_text()
    responses = [text_format.Parse(each, pb.SubscribeResponse()) for each in re.findall(r"(?ms)^update \{.*?^\}", text)]
    report, _ = await replay("sonic", responses, 1606869674)
    assert ports_of(report) == {"Ethernet0": {"pfc_rx_frames_p7": 1}}
    assert report.time == pytest.approx(1606869673.4325, abs=1e-3)

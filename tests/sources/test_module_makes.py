"""Each source's names for a module's vendor, part number and firmware."""

import json

import pytest

from collector.model.samples import Declaration, Make
from collector.sources.common.readings import PortReading
from collector.sources.hosts.mlxlink import read_json, read_text
from collector.sources.hosts.modules import read_modules
from collector.sources.hosts.ports import HostPorts
from collector.sources.saved.steps import read_steps
from tests.sources.gnmi.targets import T0, Switch
from tests.sources.infiniband.fabrics import LEAF, db_csv, ufm_csv
from tests.support import SHARED

MAKE = Make("ACME CORP.", "AX-800", "1.10")


def makes_in(*paths):
    """By serial, as of the last report."""
    declarations = [report.declaration for step in read_steps(list(paths)) for report in step.reports]
    return {port.module_serial: port.make for each in declarations for port in each.ports if port.module_serial}


@pytest.mark.parametrize(("printed", "firmware"), [("1.10", "1.10"), ("Invalid", "")])
def test_ethtool_gives_the_firmware_that_is_active(printed, firmware):
    (reading,) = read_modules(
        "\tIdentifier : 0x19 (OSFP)\n\tVendor name : ACME CORP.\n\tVendor PN : AX-800\n\tVendor SN : S1\n"
        f"\tActive firmware version : {printed}\n\tInactive firmware version : 0.9\n"
    )
    assert reading.module_make == MAKE._replace(firmware=firmware)


@pytest.mark.parametrize(("printed", "firmware"), [("1.10", "1.10"), ("N/A", "")])
def test_mlxlink_gives_the_firmware_of_the_module_and_not_of_the_adapter(printed, firmware):
    (reading,) = read_text(
        "Operational Info\nState : Active\nSpeed : 400G\nFirmware Version : 28.39.1002\n"
        f"Vendor Name : ACME CORP.\nVendor Part Number : AX-800\nFW Version : {printed}\n"
    )
    assert reading.module_make == MAKE._replace(firmware=firmware)


def test_a_host_joins_what_its_tools_know_of_a_module_and_forgets_it_with_the_module():
    ports = HostPorts(Declaration("gpu1", (), ()))
    partial = PortReading("eth0", module_serial="S1", module_vendor="ACME CORP.", module_model="AX-800")
    first = ports.report([(0, PortReading("eth0", module_serial="S1", module_firmware="1.10")), (1, partial)], 0)
    assert first.declaration.ports[0].make == MAKE
    assert ports.report([(1, partial)], 10).declaration is first.declaration
    (port,) = ports.report([(1, PortReading("eth0", module_serial="S2", module_model="B-1"))], 20).declaration.ports
    assert port.make == Make(part_number="B-1")


OPENCONFIG = {
    "interfaces/interface[name=p1]/state": {"oper-status": "UP", "transceiver": "cage1"},
    "components/component[name=cage1]/transceiver/state": {"vendor": "ACME CORP.      ", "vendor-part": "AX-800"},
    "components/component[name=cage1]/state/firmware-version": "1.10",
}
SONIC = {
    "PORT_TABLE": {"Ethernet8": {"oper_status": "up"}},
    "TRANSCEIVER_INFO": {"Ethernet8": {"manufacturer": "ACME CORP. ", "model": "AX-800", "active_firmware": "0.9"}},
    "TRANSCEIVER_FIRMWARE_INFO": {"Ethernet8": {"active_firmware": "1.10", "inactive_firmware": "0.9"}},
}
SRLINUX = {
    "interface[name=ethernet-1/1]": {
        "oper-state": "up",
        "transceiver": {"vendor": "ACME CORP.", "vendor-part-number": "AX-800"},
    }
}


@pytest.mark.parametrize(
    ("profile", "leaves", "make"),
    [("openconfig", OPENCONFIG, MAKE), ("sonic", SONIC, MAKE), ("srlinux", SRLINUX, MAKE._replace(firmware=""))],
)
def test_a_switch_gives_the_make_over_gnmi(profile, leaves, make):
    (port,) = Switch(profile).send("/", leaves).send("/", leaves, T0 + 10).report().declaration.ports
    assert port.make == make


def test_ufm_gives_the_make_and_a_new_module_does_not_inherit_it(tmp_path):
    blank = dict.fromkeys(("Cable_SN", "cable_vendor", "Cable_PN", "cable_fw_version"), "N/A")
    modules = [dict(zip(blank, ("S1", *MAKE), strict=True)), {"Cable_SN": "S2", "Cable_PN": "B-1"}]
    for number, module in enumerate(modules):
        (tmp_path / f"{number}.csv").write_text(ufm_csv(T0 + 60 * number, {(LEAF, 1): module}, everywhere=blank))
    assert makes_in(tmp_path) == {"S1": MAKE, "S2": Make(part_number="B-1")}


def test_ibdiagnet_gives_the_make_in_its_database(tmp_path):
    cables = f'NodeGuid,PortNum,Vendor,PN,SN,FWVersion\n{LEAF},1,"ACME CORP.","AX-800","S1","1.10"\n'
    (tmp_path / "ibdiagnet2.db_csv").write_text(f"{db_csv()}START_CABLE_INFO\n{cables}END_CABLE_INFO\n")
    assert makes_in(tmp_path / "ibdiagnet2.db_csv") == {"S1": MAKE}


@pytest.mark.shared
def test_real_captures_give_their_makes():
    (nic,) = read_json(json.loads((SHARED / "data/mlxlink/connectx7-400g-dr4-fec-histogram.json").read_text()))
    assert nic.module_make == Make("SAKURA", "OSFP-400G-DR4", "40.242.17")
    (sfp,) = read_modules((SHARED / "data/ethtool/m-sfp-25g-no-light.txt").read_text())
    assert sfp.module_make == Make("EDGE", "SFP-10/25GLR-31")

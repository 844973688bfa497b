"""What a kind of alert means for cables, hosts and jobs. Each detector states its own, and nothing else lists kinds."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Implications:
    """With no flag set, a fault costs traffic and calls for no repair of a cable or host."""

    fails_cable: bool = False  # in `report`, where the alert is at a port
    takes_out_cable: bool = False  # its repair does, so it gets advice on whether that is safe now
    blames_parts: bool = False  # where one repair cures nothing, the next part of the cable is to be tried
    drains_host: bool = False  # a host that has it is unfit for new jobs
    hides_dead_links: bool = False  # it is also the alert of a link at its places that is down
    downs_links: bool = False  # the links of its places are down
    downs_devices: bool = False  # at a whole device, so are all its links
    spreads_pauses: bool = False  # its victims form a tree that the map can trace
    far_end_is_victim: bool = False  # the device across the cable needs no work
    spares_cable: bool = False  # at a port, it is no fault of the cable, so the map marks only the device
    early_warning: bool = False  # it costs no traffic until it is critical
    blinds: bool = False  # telemetry is missing, and the fabric may be well
    harmless: bool = False  # only the plan is wrong, so no job suffers
    alert_per_cause: bool = False  # a place may have several of its alerts, whose faults each state their `cause`
    harmless_causes: tuple[str, ...] = ()
    upkeep_causes: tuple[str, ...] = ()  # with one of these no job suffers, and the work can wait
    good_cable_causes: tuple[str, ...] = ()  # with one of these causes, the cable is up and needs no work
    shuts_port_causes: tuple[str, ...] = ()  # with one of these, the port is to be shut before anything else

    def given(self, cause: str | None) -> "Implications":
        if cause in self.harmless_causes:
            return Implications(harmless=True)
        if cause in self.upkeep_causes:
            return Implications(harmless=True, upkeep_causes=self.upkeep_causes)
        if cause not in self.good_cable_causes:
            return self
        return replace(self, fails_cable=False, takes_out_cable=False, blames_parts=False, downs_links=False)


CABLE_FAULT = Implications(fails_cable=True, takes_out_cable=True, blames_parts=True, drains_host=True)

"""What each simulated switch operating system demands of a gNMI client, as its manual or source describes."""

from typing import NamedTuple

from gnmi_pb import gnmi_pb2 as pb  # type: ignore[import-untyped]

from sim_agents.gnmi_dialect import CUMULUS, CUMULUS_5_13, NVOS, Dialect


class Platform(NamedTuple):
    profile: str  # the collector's
    dialect: Dialect | None  # None for SONiC, which sends tables and not leaves
    encodings: tuple[int, ...] = (pb.PROTO, pb.JSON, pb.JSON_IETF)
    # The values of a request's `target` that it takes. With none, the target picks one of several switches.
    targets: tuple[str, ...] = ()
    basic_auth: bool = False
    setup_s: float = 0.0  # while it sets one subscription up, it cancels any other
    one_stream_per_connection: bool = False
    most_subscribers: int | None = None


PLATFORMS = {
    "cumulus": Platform("cumulus", CUMULUS, setup_s=0.02),
    "cumulus-5.13": Platform("cumulus", CUMULUS_5_13, setup_s=0.02, basic_auth=True),
    # Only what NVIDIA's own client asks for is known to work.
    "nvos": Platform("nvos", NVOS, encodings=(pb.JSON,), targets=("nvos",), most_subscribers=10),
    "sonic": Platform(
        "sonic", None, targets=("COUNTERS_DB", "APPL_DB", "STATE_DB", "CONFIG_DB"), one_stream_per_connection=True
    ),
}

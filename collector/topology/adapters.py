"""The name of an RDMA adapter's port, which the host agent, exporters and a subnet's listings must all give it."""

import re

_RDMA_NAME = re.compile(r"mlx[0-9]_|bnxt_re|irdma|rocep|rdmap|rxe|siw|efa_|ionic_|hfi1_")


def is_rdma_name(name: str) -> bool:
    return bool(_RDMA_NAME.match(name))


def adapter_port(adapter: str, number: int | str) -> str:
    """Port 1 has no number even where there is a second, since not every source can tell whether there is."""
    return adapter if str(number) == "1" else f"{adapter}/{number}"

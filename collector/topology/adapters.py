"""The name of an RDMA adapter's port, which the host agent, exporters and a subnet's listings must all give it."""


def adapter_port(adapter: str, number: int | str) -> str:
    """Port 1 has no number even where there is a second, since not every source can tell whether there is."""
    return adapter if str(number) == "1" else f"{adapter}/{number}"

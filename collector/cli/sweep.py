"""`fabricwatch sweep`."""

from collector.cli.options import Commands


def register(commands: Commands) -> None:
    pass

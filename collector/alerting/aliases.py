"""The other names of each device, copied out of the fabric so that silences can be matched in any thread."""

from collector.engine.fabric.graph import Fabric


class Aliases:
    """Build it in the engine's thread."""

    def __init__(self, fabric: Fabric) -> None:
        self._index = fabric.names()
        self._claimed = {index: (node.name, *node.aliases) for index, node in fabric.nodes.items()}
        self._found: dict[str, tuple[str, ...]] = {}

    def names_of(self, device: str) -> tuple[str, ...]:
        """With its present name first. An alias that leads to another device is left out, as anyone can claim one."""
        if (names := self._found.get(device)) is None:
            node = self._index.find(device)
            claimed = self._claimed[node.index] if node else ()
            own = [name for name in claimed if self._index.find(name) is node]
            names = self._found[device] = tuple(dict.fromkeys((*own, device)))
        return names

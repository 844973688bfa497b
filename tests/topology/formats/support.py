"""Topologies from text, and their cables as plain values."""

from collector.topology.load import load_topology


def load(folder, *texts, **named):
    files = {f"file{number}": text for number, text in enumerate(texts)} | named
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return load_topology([folder / name for name in files])


def cables(topology):
    return {" - ".join(sorted([str(link.a), str(link.b)])) for link in topology.links}

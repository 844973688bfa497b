"""The headings under which cabling sheets give the two ends of a cable."""

from collector.parsing.tables import column_key

_NEAR = ("source", "src", "from", "local", "a", "a end", "end a", "a side", "side a")
_FAR = (
    *("peer", "destination", "dest", "dst", "to", "remote"),
    *("b", "b end", "end b", "b side", "side b", "z", "z end", "end z", "z side", "side z"),
)
_WORDS = {
    "device": ("device", "device name", "hostname", "host", "node", "node name", "name"),
    "port": ("port", "port name", "interface"),
    "rack": ("rack", "cabinet"),
    "height": ("height", "u", "ru", "rack u", "rack unit", "unit", "u position", "position", "elevation"),
    "label": ("label", "cable label"),
}
# With no side, these are of the first end, or of the whole cable.
_ALONE = {
    "rack": ("cabinet",),
    "height": ("u", "ru", "rack u", "rack unit", "u position", "position (u)", "elevation"),
    "label": ("cable label", "cable id", "cable number", "cable no"),
}

# Our name for each heading, by its column key.
OTHER_NAMES = {column_key(title): name for name, titles in _ALONE.items() for title in titles} | {
    column_key(title): prefix + name
    for prefix, sides in (("", _NEAR), ("peer_", _FAR))
    for side in sides
    for name, words in _WORDS.items()
    for word in words
    for title in (f"{side} {word}", f"{word} {side}")
}

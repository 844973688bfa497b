"""The latest value of each leaf of one target that its profile knows.

Each distinct path is resolved once and then found by its bytes. A deleted leaf is only marked, so that those
look-ups stay valid until the next `prune`.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from collector.model.catalogue import Nature
from collector.model.errors import InputError
from collector.sources.gnmi.messages import END, UINT_TAG, ResponseBatch, json_count, plain_counts, plain_value
from collector.sources.gnmi.paths import Keys, PathStep, decode_path, without_module
from collector.sources.gnmi.profile import Branch

MAX_NODES = 400_000
MAX_PATH_BYTES = 2048
MAX_REMEMBERED_BYTES = 32 << 20
UNREAD = 0.0  # the stamp of a leaf that has no reading


class PathNode:
    __slots__ = ("branch", "children", "fast", "live", "repeated", "rule", "stamp", "value")

    def __init__(self, branch: Branch) -> None:
        self.branch, self.rule = branch, branch.rule
        # A leaf has no children, and the shared empty dictionary saves much of its size.
        self.children: dict[PathStep, PathNode] = _NO_CHILDREN
        self.value: Any = 0
        self.stamp = UNREAD
        self.live = False  # has had a reading, and was not deleted since
        self.fast = False  # a live counter that is stored as it comes
        self.repeated = False  # the target sends it even when it has not changed

    def leaves(self) -> Iterator["PathNode"]:
        if self.live:
            yield self
        for child in self.children.values():
            yield from child.leaves()


_NO_CHILDREN: dict[PathStep, PathNode] = {}
_IGNORED = PathNode(Branch([]))


class LeafTree:
    def __init__(self, root: Branch, reorder_s: float) -> None:
        """A value up to `reorder_s` older than the one held came out of order; past that, the clock was set back."""
        self.root = PathNode(root)
        self.reshaped = False  # leaves came or went, or a text changed
        self._reorder_s = reorder_s
        self._nodes = 0
        self._remembered = 0
        self._by_prefix: dict[bytes, dict[bytes, PathNode]] = {}

    def apply(self, batch: ResponseBatch, stamps: list[float]) -> None:
        """`stamps` has one for each message."""
        prefix, stamp = batch.prefixes[0], stamps[0]
        for path in batch.deletes:
            self._delete(self.root, _steps(prefix) + _steps(path))
        if not batch.atomic:
            self._update(batch, stamps)
            return
        held = list(self._descend(self.root, _steps(prefix)).leaves())
        if not any(0 < leaf.stamp - stamp <= self._reorder_s for leaf in held):
            for leaf in held:
                leaf.stamp = UNREAD
            self._update(batch, stamps)
            for leaf in held:
                if leaf.stamp == UNREAD:
                    self._drop(leaf)

    def replaced_stamp(self, batch: ResponseBatch) -> float:
        """The stamp of the first reading that this batch would replace under its first prefix."""
        known = self._by_prefix.get(batch.prefixes[0], {})
        for path in batch.paths:
            if stamp := known.get(path, _IGNORED).stamp:
                return stamp
        return UNREAD

    def expire(self, before: float) -> None:
        """A sampling target need not send deletes. State that it sent only on change stays true."""
        for leaf in self.root.leaves():
            sampled = leaf.repeated or (leaf.rule and leaf.rule.nature in (Nature.COUNTER, Nature.GAUGE))
            if sampled and leaf.stamp < before:
                self._drop(leaf)

    def prune(self) -> None:
        """Free what was deleted, so that names which come and go cost no memory."""
        if (kept := _prune(self.root)) < self._nodes:
            self._nodes = kept
            self._forget_paths()

    def _update(self, batch: ResponseBatch, stamps: list[float]) -> None:
        if self._remembered > MAX_REMEMBERED_BYTES:
            self._forget_paths()
        counts: dict[PathNode, bytes] = {}  # decoded together, at the end
        updates = zip(batch.paths, batch.values, strict=True)
        for prefix, stamp in zip(batch.prefixes, stamps, strict=True):
            if (known := self._by_prefix.get(prefix)) is None:
                known = self._by_prefix[prefix] = {}
                self._remembered += len(prefix) + 300
            for path, value in updates:
                if (node := known.get(path)) is None:
                    if path == END:
                        break
                    node = self._resolve(prefix, path, known)
                is_next_count = node.fast and node.stamp <= stamp
                if is_next_count and value[:1] == UINT_TAG:
                    node.stamp, counts[node] = stamp, value
                elif is_next_count and node not in counts and (count := json_count(value)) is not None:
                    node.stamp, node.value = stamp, count
                elif node is not _IGNORED:
                    if counts and (node.fast or node.children):  # or an earlier count would overwrite this value
                        _store_counts(counts)
                    self._store(node, plain_value(value), stamp)
        _store_counts(counts)

    def _resolve(self, prefix: bytes, path: bytes, known: dict[bytes, PathNode]) -> PathNode:
        node = self._descend(self.root, _steps(prefix) + _steps(path))
        known[decode_path(path)[0]] = node
        self._remembered += len(path) + 100
        return node

    def _forget_paths(self) -> None:
        self._by_prefix.clear()
        self._remembered = 0

    def _descend(self, node: PathNode, steps: Sequence[PathStep]) -> PathNode:
        for step in steps:
            node = node.children.get(step) or self._grow(node, step)
        return node

    def _grow(self, parent: PathNode, step: PathStep) -> PathNode:
        if (branch := parent.branch.follow(step)) is None:
            return _IGNORED
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise InputError(f"the target has more than {MAX_NODES:,} paths that its profile knows")
        if parent.children is _NO_CHILDREN:
            parent.children = {}
        parent.children[step] = child = PathNode(branch)
        return child

    def _store(self, node: PathNode, value: object, stamp: float) -> None:
        if node.rule is None:
            node.stamp = stamp
            self._store_subtree(node, value, stamp)
            return
        if 0 < node.stamp - stamp <= self._reorder_s:
            return
        if isinstance(value, dict) and len(value) == 1:  # some targets wrap a leaf in its own name
            (value,) = value.values()
        for extra in node.rule.also:
            self._store_under(node, extra.step, value, stamp)
        reading = node.rule.read(value)
        if reading is None:
            node.stamp = UNREAD
            return
        if not node.live:
            node.live, node.fast, self.reshaped = True, node.rule.is_plain_counter, True
        elif reading == node.value:
            node.repeated = True
        elif isinstance(reading, str):
            self.reshaped = True
        node.value, node.stamp = reading, stamp

    def _store_subtree(self, node: PathNode, value: object, stamp: float) -> None:
        if isinstance(value, list):
            for entry in value:
                if isinstance(entry, dict):
                    self._store_under(node, _keys_of(node, entry), entry, stamp)
        elif isinstance(value, dict):
            key_names = _key_names(node)
            for name, member in value.items():
                child = node.children.get(name)
                # Digits in a string are how JSON_IETF and SONiC send every counter.
                if child and child.fast and child.stamp <= stamp and _is_short_count(member):
                    child.value, child.stamp = int(member), stamp
                elif len(key_names) == 1:  # plain JSON may write a list as an object, by key
                    self._store_under(node, ((key_names[0], name),), member, stamp)
                else:
                    self._store_under(node, without_module(name), member, stamp)

    def _store_under(self, node: PathNode, step: PathStep, value: object, stamp: float) -> None:
        if (child := node.children.get(step) or self._grow(node, step)) is not _IGNORED:
            self._store(child, value, stamp)

    def _delete(self, node: PathNode, steps: Sequence[PathStep]) -> None:
        if not steps:
            for leaf in node.leaves():
                self._drop(leaf)
        elif steps[0] in node.children:
            self._delete(node.children[steps[0]], steps[1:])
        else:
            for step, child in node.children.items():
                if _covers(steps[0], step):
                    self._delete(child, steps[1:])

    def _drop(self, leaf: PathNode) -> None:
        leaf.live = leaf.fast = leaf.repeated = False
        leaf.stamp, self.reshaped = UNREAD, True


def _store_counts(counts: dict[PathNode, bytes]) -> None:
    for node, count in zip(counts, plain_counts(list(counts.values())), strict=True):
        node.value = count
    counts.clear()


def _steps(encoded: bytes) -> tuple[PathStep, ...]:
    if len(encoded) > MAX_PATH_BYTES:
        raise InputError(f"the target sent a path of more than {MAX_PATH_BYTES} bytes")
    return decode_path(encoded)[1]


def _is_short_count(member: object) -> bool:
    return type(member) is str and member.isdecimal() and len(member) < 20


def _key_names(node: PathNode) -> list[str]:
    return next(([name for name, _ in keys] for pattern, _ in node.branch.matches for keys in pattern.entries), [])


def _keys_of(node: PathNode, entry: dict[str, object]) -> Keys:
    members = {without_module(name): member for name, member in entry.items() if isinstance(member, str | int)}
    return tuple((name, str(members.get(name, ""))) for name in _key_names(node))


def _covers(deleted: PathStep, step: PathStep) -> bool:
    """A delete may hold wildcards, or leave keys out."""
    if isinstance(deleted, str) or isinstance(step, str):
        return deleted == "*"
    return all(value == "*" or (name, value) in step for name, value in deleted)


def _prune(node: PathNode) -> int:
    """Returns how many nodes remain below this one."""
    kept = 0
    for step, child in list(node.children.items()):
        below = _prune(child)
        if below or child.live:
            kept += below + 1
        else:
            del node.children[step]
    return kept

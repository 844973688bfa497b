"""Vendor profiles: what to subscribe to, and which leaf is which counter."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, TypeAlias

from pydantic import Field, model_validator

from collector.model.errors import InputError
from collector.parsing.documents import ONE_OR_MORE, Section, read_section
from collector.sources.common.mapping import VARIABLE
from collector.sources.gnmi.paths import Keys, PathStep, parse_path, without_module
from collector.sources.gnmi.rules import HISTOGRAM, LeafRule

Bindings: TypeAlias = dict[str, str]
OWNERS = ("port", "alias", "module", "map")
_NUMBERS = ("priority", "lane", "bin")
_LONGEST_STEP = 512
_BUILT_IN = Path(__file__).with_name("profiles")


class PathGroup(Section):
    paths: tuple[str, ...] = Field(min_length=1)
    origin: str = ""
    target: str = ""
    # By path, the one to ask for if that is refused.
    older: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _are_paths(self) -> Self:
        for path in (*self.paths, *self.older.values()):
            parse_path(path)
        if strays := self.older.keys() - set(self.paths):
            raise ValueError(f"older names {min(strays)}, which is not in paths")
        return self


class LeafGroup(Section):
    under: Annotated[tuple[str, ...], ONE_OR_MORE] = Field(min_length=1)
    map: dict[str, LeafRule | None]
    # Only in the stream with this target. Two of SONiC's databases have a PORT_TABLE.
    target: str = ""


class ProfileFile(Section):
    version: Literal[1] = 1
    extends: str = ""
    encoding: Literal["json_ietf", "json", "proto"] = "json_ietf"
    path_target: str = ""
    basic_auth: bool = False
    timestamps: Literal["read", "last_change"] = "read"
    suppress_repeats: bool = False
    ignore_ports: re.Pattern[str] | None = None
    subscribe: dict[str, PathGroup | None] = Field(default_factory=dict)
    leaves: tuple[LeafGroup, ...] = ()


@dataclass(slots=True)
class PathPattern:
    """One branch of the tree of a profile's leaf paths."""

    names: dict[str, "PathPattern"] = field(default_factory=dict)
    templates: dict[re.Pattern[str], "PathPattern"] = field(default_factory=dict)
    entries: dict[Keys, "PathPattern"] = field(default_factory=dict)
    rule: LeafRule | None = None
    rank: int = 0  # where two leaves give one name, the lower rank counts

    def grow(self, step: PathStep) -> "PathPattern":
        if not isinstance(step, str):
            return self.entries.setdefault(step, PathPattern())
        if VARIABLE.search(step):
            return self.templates.setdefault(_template(step), PathPattern())
        return self.names.setdefault(step, PathPattern())

    def follow(self, step: PathStep, bound: Bindings) -> Iterator["Match"]:
        if isinstance(step, str):
            if step in self.names:
                yield Match(self.names[step], bound)
            for template, pattern in self.templates.items():
                if found := template.fullmatch(step):
                    yield Match(pattern, bound | found.groupdict())
            return
        given = dict(step)
        for keys, pattern in self.entries.items():
            more = bound
            for name, wanted in keys:
                value = given.get(name, "")
                if not (found := _template(wanted).fullmatch(value if "{" in wanted else without_module(value))):
                    break
                more = more | found.groupdict()
            else:
                yield Match(pattern, more)


class Match(NamedTuple):
    pattern: PathPattern
    bound: Bindings


class Branch:
    """What one concrete path means. Switches name their ports alike, so they share these."""

    __slots__ = ("matches", "rule")

    def __init__(self, matches: list[Match]) -> None:
        self.matches = tuple(sorted(matches, key=lambda match: (match.pattern.rule is None, match.pattern.rank)))
        self.rule = self.matches[0].pattern.rule if matches else None

    def follow(self, step: PathStep) -> "Branch | None":
        size = len(step) if isinstance(step, str) else sum(len(name) + len(value) for name, value in step)
        return _follow(self, step) if size <= _LONGEST_STEP else None


@lru_cache(maxsize=65_536)
def _follow(branch: Branch, step: PathStep) -> Branch | None:
    matches = [match for pattern, bound in branch.matches for match in pattern.follow(step, bound)]
    return Branch(matches) if matches else None


class Profile(NamedTuple):
    file: ProfileFile  # merged with the files that it extends
    roots: dict[str, Branch]  # by path target; "" serves all that have no leaves of their own


def load_profiles(own_files: Sequence[Path] = ()) -> dict[str, Profile]:
    paths = {path.stem: path for path in sorted(_BUILT_IN.glob("*.yaml"))}
    for path in own_files:
        if path.stem in paths:
            raise InputError(f"{path}: there is already a profile named {path.stem}; rename the file and use `extends`")
        paths[path.stem] = path
    files = {name: read_section(path, ProfileFile, PathGroup, LeafGroup, LeafRule) for name, path in paths.items()}
    profiles = {}
    for name, path in paths.items():
        try:
            merged = _merge(files, (name,))
            targets = dict.fromkeys(["", *(group.target for group in merged.leaves)])
            profiles[name] = Profile(merged, {target: _compile(merged, target) for target in targets})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    return profiles


def _merge(files: dict[str, ProfileFile], chain: tuple[str, ...]) -> ProfileFile:
    file = files[chain[-1]]
    if not file.extends:
        return file
    if file.extends in chain:
        raise InputError(f"extends itself: {', '.join(chain)}")
    if file.extends not in files:
        raise InputError(f"extends {file.extends}, which is none of {', '.join(files)}")
    base = _merge(files, (*chain, file.extends))
    own = {key: getattr(file, key) for key in file.model_fields_set}
    return base.model_copy(
        update=own | {"subscribe": base.subscribe | file.subscribe, "leaves": file.leaves + base.leaves}
    )


def _compile(file: ProfileFile, target: str) -> Branch:
    if not any(file.subscribe.values()) or not file.leaves:
        raise InputError("a profile needs `subscribe` and `leaves`, or `extends`")
    root = PathPattern()
    rules = [
        (f"{under.rstrip('/')}/{leaf.lstrip('/')}", rule, group.target)
        for group in file.leaves
        for under in group.under
        for leaf, rule in group.map.items()
    ]
    # Backwards, so that a profile's word on a path replaces that of the profile it extends.
    for rank, (path, rule, only_in) in reversed(list(enumerate(rules))):
        if only_in not in ("", target):
            continue
        pattern = root
        for step in parse_path(path):
            pattern = pattern.grow(step)
        _attach(pattern, path, rule, rank)
    return Branch([Match(root, {})])


def _attach(pattern: PathPattern, path: str, rule: LeafRule | None, rank: int) -> None:
    _check_variables(path, rule)
    pattern.rule, pattern.rank = rule, rank
    for extra in rule.also if rule else ():
        _attach(pattern.grow(extra.step), path, extra, rank)


def _check_variables(path: str, rule: LeafRule | None) -> None:
    bound = VARIABLE.findall(path)
    if len(set(bound)) < len(bound) or len(set(bound) & set(OWNERS)) != 1:
        raise InputError(f"{path} must hold one of {{port}}, {{alias}}, {{module}} and {{map}}, and no variable twice")
    for needed in [] if rule is None else ["bin"] if rule.name == HISTOGRAM else VARIABLE.findall(rule.name):
        if needed not in bound or needed not in _NUMBERS:
            raise InputError(f"{path}: {{{needed}}} must be in the path, and be priority, lane or bin")


@cache
def _template(text: str) -> re.Pattern[str]:
    parts = VARIABLE.split(text)
    parts[0::2] = [re.escape(literal) for literal in parts[0::2]]
    # No `*` in a variable: SONiC echoes the wildcard of the request as a path element.
    parts[1::2] = [f"(?P<{name}>{'[0-9]{1,3}' if name in _NUMBERS else '[^*]{1,128}'})" for name in parts[1::2]]
    return re.compile("".join(parts))

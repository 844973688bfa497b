"""YAML files that people type, read into validated models."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from collector.model.address import split_address
from collector.model.errors import InputError

MAX_DOCUMENT_BYTES = 16 << 20
MAX_NESTING = 32
MAX_NODES = 2_000_000


class Section(BaseModel):
    """A part of a document. A misspelt key is an error, never a silent default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, hide_input_in_errors=True
    )


_Section = TypeVar("_Section", bound=Section)


def _checked_address(address: str) -> str:
    split_address(address)
    return address


Address = Annotated[str, AfterValidator(_checked_address)]
# A list of one may be written as that one.
ONE_OR_MORE = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])


class ServerTls(Section):
    cert: Path
    key: Path


class ClientTls(Section):
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None

    @model_validator(mode="after")
    def _key_has_its_cert(self) -> Self:
        if self.key and not self.cert:
            raise ValueError("key is of no use without cert")
        return self


def read_yaml(path: Path) -> Any:
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
    return parse_yaml(path.read_bytes(), str(path))


def read_section(path: Path, model: type[_Section], *parts: type[Section]) -> _Section:
    """The keys of the `parts` are offered for a misspelt one too."""
    try:
        return model.model_validate(read_yaml(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        known = (*model.model_fields, *(key for part in parts for key in part.model_fields))
        raise explain(error, str(path), known) from None


def parse_yaml(content: bytes | str, source: str) -> Any:
    try:
        _check_size(content, source)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}{_unseen(content, error)}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: not readable as UTF-8 YAML: {str(error).splitlines()[0]}") from None
    except (LookupError, AttributeError, TypeError):  # how PyYAML fails on the likes of `!!bool maybe`
        raise InputError(f"{source}: not valid YAML: a value does not fit its !!tag") from None


def explain(error: ValidationError, source: str, known_keys: tuple[str, ...] = ()) -> InputError:
    """One line per problem, each naming its key."""
    lines = []
    for problem in error.errors()[:10]:
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(problem["loc"][-1]).lower(), known_keys, 1)
            message = "unknown key" + (f"; did you mean {close[0]}?" if close else "")
        lines.append(": ".join(filter(None, [source, ".".join(map(str, problem["loc"])), message])))
    return InputError("\n".join(lines))


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _unseen(content: bytes | str, error: yaml.MarkedYAMLError) -> str:
    """Names a character in the bad line that an editor shows as a space."""
    lines = (content.encode() if isinstance(content, str) else content).splitlines()
    line = b"".join(lines[error.problem_mark.line :][:1]) if error.problem_mark else b""
    found = [name for name, text in (("tab", "\t"), ("no-break space", "\xa0")) if text.encode() in line]
    return f"; the line has a {found[0]}, and YAML needs plain spaces" if found else ""


def _check_size(content: bytes | str, source: str) -> None:
    """Count nodes and levels as aliases would expand them, before anything is built."""
    nodes, anchored = 0, dict[str | None, tuple[int, int]]()
    open_nodes: list[tuple[str | None, int]] = []
    deepest = [0]  # the level reached within the document, and within each open node
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.AliasEvent):
            size, levels = anchored.get(event.anchor, (1, 0))
            nodes, deepest[-1] = nodes + size, max(deepest[-1], len(open_nodes) + levels)
        elif isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = (MAX_NODES, 0)  # a node that holds itself has no end
            open_nodes.append((event.anchor, nodes))
            deepest.append(len(open_nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), reached = open_nodes.pop(), deepest.pop()
            anchored[anchor], deepest[-1] = (nodes - before, reached - len(open_nodes)), max(deepest[-1], reached)
        nodes += 1
        if deepest[-1] > MAX_NESTING or nodes > MAX_NODES:
            raise InputError(f"{source}: past the limit of {MAX_NESTING} levels or {MAX_NODES:,} values")

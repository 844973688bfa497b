"""The `topology.dot` of the Prescriptive Topology Manager (PTM): a Graphviz graph whose edges join `node:port` pairs.

pydot takes about 2 ms an edge, which is minutes for a large fabric, so this reads DOT itself.
"""

import logging
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.topology.cabling import Cabling
from collector.topology.formats.role_words import role_from_word

log = logging.getLogger(__name__)

_START = re.compile(
    r'^[ \t]*(?:/\*.{0,200}?\*/[ \t]*)?(?:strict\s+)?(?:di)?graph\b\s*+(?:"[^"\n]*+"|[\w.-]*+)\s*+\{',
    re.MULTILINE | re.IGNORECASE,
)
# Atomic groups, since Python before 3.11.5 matches a possessive repeat of a group wrongly.
_TOKEN = re.compile(
    r"""(?>(?:\s++|//.*+|\#.*+|/\*(?s:.*?)\*/)*)
    (?: (?P<quoted>"(?>(?:[^"\\]++|\\(?s:.))*)"|<(?>(?:[^<>]++|<[^<>]*+>)*)>)
      | (?P<edge>--|->)
      | (?P<word>(?>(?:[\w.]++|-(?![->])|/(?![/*]))+))
      | (?P<mark>.|\Z) )""",
    re.VERBOSE,
)


class _Token(NamedTuple):
    kind: str  # quoted, word, edge, or the mark itself
    text: str
    offset: int


def recognises(text: str) -> bool:
    return bool(_START.search(text))


def read(text: str, cabling: Cabling) -> None:
    start = _START.search(text)
    parser = _Parser(_tokens(text, start.end() if start else 0), cabling)
    try:
        parser.read_graph()
    except InputError as error:
        line = text.count("\n", 0, parser.last.offset) + 1
        raise InputError(f"{cabling.source}, line {line}: {error}") from None
    if parser.edges_without_ports:
        log.warning("%s: left out %d edges that lack a port at an end", cabling.source, parser.edges_without_ports)


def _tokens(text: str, start: int) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text, start):
        kind = found.lastgroup or "mark"
        token = found[kind]
        if kind == "quoted":
            token = token[1:-1].replace("\\\n", "").replace('\\"', '"')
        yield _Token(token if kind == "mark" else kind, token, found.start(kind))


class _Parser:
    def __init__(self, tokens: Iterator[_Token], cabling: Cabling) -> None:
        self.edges_without_ports = 0
        self._tokens = tokens
        self._cabling = cabling
        self.last = self._next = next(tokens)

    def read_graph(self) -> None:
        """Subgraphs only group statements, so their braces are merely counted."""
        depth = 1
        while depth:
            if self._take("{"):
                depth += 1
            elif self._take("}"):
                depth -= 1
            elif not self._take(";", ","):
                self._statement()

    def _statement(self) -> None:
        keyword = self._next.text.lower() if self._next.kind == "word" else ""
        name = self._name()
        if keyword == "subgraph":
            self._take("word", "quoted")
        elif keyword in ("graph", "node", "edge"):
            self._attributes()
        elif self._take("="):
            self._name()
        else:
            ends = [self._end(name)]
            while self._take("edge"):
                ends.append(self._end(self._name()))
            attributes = self._attributes()
            if len(ends) == 1:
                self._cabling.hint(name, role_from_word(attributes.get("role") or attributes.get("function")))
            for a, b in pairwise(ends):
                if a.port and b.port:
                    self._cabling.add_cable(a, b)
                else:
                    self.edges_without_ports += 1

    def _end(self, device: str) -> Endpoint:
        if not self._take(":"):
            return Endpoint(device, "")
        port = self._name()
        if self._take(":"):  # a compass point says where to draw the edge; a number is a breakout lane
            suffix = self._name()
            port += f":{suffix}" if suffix.isdigit() else ""
        return Endpoint(device, port)

    def _attributes(self) -> dict[str, str]:
        attributes = {}
        while self._take("["):
            while not self._take("]"):
                key = self._name()
                attributes[key.lower()] = self._name() if self._take("=") else ""
                self._take(",", ";")
        return attributes

    def _name(self) -> str:
        if not self._take("word", "quoted"):
            self.last = self._next
            found = repr(self._next.text) if self._next.text else "the end of the file; a closing brace is missing"
            raise InputError(f"expected a name, but found {found}")
        name = self.last.text
        while self._take("+") and self._take("quoted"):
            name += self.last.text
        return name

    def _take(self, *kinds: str) -> bool:
        if self._next.kind not in kinds:
            return False
        self.last, self._next = self._next, next(self._tokens, self._next)
        return True

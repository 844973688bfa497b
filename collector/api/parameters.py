"""A parameter that was dropped in silence would widen the answer, or pass a cable that its criterion fails."""

from difflib import get_close_matches

from fastapi import Request
from fastapi.dependencies.models import Dependant

from collector.model.errors import InputError

# The others have no filters. Scrapers, probes and links in chat add parameters of their own to those.
_CHECKED = ("/api/", "/demo/")
_LONGEST_SHOWN = 64


async def refuse_unused_parameters(request: Request) -> None:
    if not (request.query_params and request.scope["path"].startswith(_CHECKED)):
        return
    given, known = request.query_params, _query_names(request.scope["route"].dependant)
    for name, value in given.multi_items():
        if name not in known:
            near = get_close_matches(name[:_LONGEST_SHOWN].lower(), known, 1)
            guess = f"did you mean {near[0]!r}? This" if near else "this"
            taken = ", ".join(sorted(known)) or "none"
            raise InputError(f"unknown parameter {name[:_LONGEST_SHOWN]!r}; {guess} route takes {taken}")
        if value != given[name]:
            raise InputError(f"parameter {name!r} is given more than once, and takes one value")


def _query_names(dependant: Dependant) -> set[str]:
    return {each.alias for each in dependant.query_params}.union(*map(_query_names, dependant.dependencies))

"""A spreadsheet would run text that starts like a formula. In CSV such text is written behind an apostrophe."""

import re

_SIGNS = r"=+\-@"
# Where a spreadsheet may start a cell: it splits at semicolons and tabs in some locales, whatever the quotes say.
_BEFORE_FORMULA = re.compile(rf"(^|[;\t\r\n])(?=[\s\"]*[{_SIGNS}])")

# For recordings, whose text must read back as it was: a pattern and its replacement each way, which Arrow can run
# on a whole column. Stored files depend on them.
_FORMULA = rf"'*[{_SIGNS}\t\r]"
ADD_GUARD = (f"^({_FORMULA})", r"'\1")
REMOVE_GUARD = (f"^'({_FORMULA})", r"\1")


def inert(cell: object) -> object:
    """For a table that is only for people to read."""
    return _BEFORE_FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell

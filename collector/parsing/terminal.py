"""Text that was copied from a terminal, and text that goes to one."""

import re
import textwrap

# Colours and cursor movement (CSI), window titles (OSC), and switches of character set and keypad.
_ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-B]|[=>])")
_PROMPT_OR_FENCE = re.compile(r"^(```|[$]( |$)|(\(\S+\) )?\[?[\w.-]+@[\w.-]+[^\n,;$#]{0,200}[$#]( |$)).*", re.MULTILINE)


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def without_prompts(text: str) -> str:
    """Empties the lines of shell prompts and code fences, so that the others keep their numbers."""
    return _PROMPT_OR_FENCE.sub("", text)


def printable(text: str) -> str:
    """Names come from devices and files, and must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


def indented(text: str, start: str, width: int = 80) -> str:
    """A paragraph that hangs under `start`. No name or flag is broken."""
    hanging = " " * len(start)
    return textwrap.fill(
        text, width, initial_indent=start, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )

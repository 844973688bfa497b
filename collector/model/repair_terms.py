"""The words for a repair. They stand apart so that the command line can offer them without loading NumPy."""

from typing import Literal, TypeAlias

Action: TypeAlias = Literal["cleaned", "reseated", "replaced_module", "replaced_cable", "other"]
Status: TypeAlias = Literal["soaking", "verified", "reopened"]

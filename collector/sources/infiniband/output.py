"""What one run of a program of infiniband-diags gave."""

from typing import NamedTuple

from collector.model.errors import InputError


class Output(NamedTuple):
    program: str
    text: str = ""
    warnings: str = ""
    problem: str = ""

    def lines(self) -> list[str]:
        if self.problem:
            raise InputError(f"{self.program}: {self.problem}")
        return self.text.split("\n")

"""The faults that the demo goes through by itself, and those that its user asks for."""

import asyncio
import itertools
from collections.abc import Callable

from collector.model.errors import InputError
from sim_agents.faults import Fault
from sim_agents.simulation import Simulation

# Each with when it starts and how long it lasts, in seconds.
OPENING = (("dirty_connector", 0.0, 600.0), ("stuck_nic", 8.0, 240.0))
LATER = (
    "link_down",
    "small_mtu",
    "slow_nic",
    "failing_transmitter",
    "swapped_cables",
    "dead_switch",
    "hot_module",
    "stuck_nic",
)
LATER_FROM_S, LATER_EVERY_S, LATER_FOR_S = 360.0, 300.0, 240.0
MOST_FAULTS = 12


class Tour:
    """It goes by the simulation's time, and ends once the user injects or repairs something."""

    def __init__(self, simulation: Simulation, after_s: float, say: Callable[[str], None]) -> None:
        self.simulation, self._say = simulation, say
        self.touring = True
        self._ids, self._later = itertools.count(1), itertools.cycle(LATER)
        self._next_at = simulation.now + after_s + LATER_FROM_S
        self._faults = {
            next(self._ids): simulation.inject(name, after_s=after_s + start_s, for_s=for_s)
            for name, start_s, for_s in OPENING
        }
        self._announced: set[int] = set()

    @property
    def faults(self) -> dict[int, Fault]:
        """By id, those that are not over."""
        return {key: fault for key, fault in self._faults.items() if fault in self.simulation.faults}

    def inject(self, name: str, device: str | None = None, port: str | None = None) -> int:
        if len(self.faults) >= MOST_FAULTS:
            raise InputError(f"the demo holds at most {MOST_FAULTS} faults at a time: repair one first")
        fault = self.simulation.inject(name, device, port)
        self._faults[key := next(self._ids)], self.touring = fault, False
        return key

    def repair(self, fault: Fault | None = None) -> None:
        """One fault, or all."""
        self.simulation.clear(fault)
        self.touring = False

    def advance(self) -> None:
        now = self.simulation.now
        if self.touring and now >= self._next_at:
            self._faults[next(self._ids)] = self.simulation.inject(next(self._later), for_s=LATER_FOR_S)
            self._next_at = now + LATER_EVERY_S
        active = self.faults
        for key, fault in self._faults.items():
            if key in active and key not in self._announced and fault.onset <= now:
                self._say(f"Injected {fault.name} at {fault.location}")
                self._announced.add(key)
            elif key not in active and key in self._announced:
                self._say(f"Repaired {fault.name} at {fault.location}")
                self._announced.remove(key)
        self._faults = active

    async def run(self) -> None:
        while True:
            self.advance()
            await asyncio.sleep(self.simulation.interval_s / 2)

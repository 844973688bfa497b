"""Scenario files: a fabric, a workload, and faults on a timeline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError

from collector.model.errors import InputError
from collector.model.samples import DEFAULT_INTERVAL_S, MAX_INTERVAL_S, MIN_INTERVAL_S
from collector.parsing.documents import Section, explain, read_yaml
from sim_agents.fabrics import DEFAULT_FABRIC
from sim_agents.faults import fault_named
from sim_agents.quirks import Quirks, any_case
from sim_agents.simulation import DEFAULT_START, Simulation
from sim_agents.workloads import Workload

EXAMPLES = {path.stem: path for path in sorted((Path(__file__).parent / "scenarios").glob("*.yaml"))}
MAX_FAULTS, MAX_DURATION_S = 200, 30 * 86400
_CounterGroup = Literal["pause_time", "histogram", "corrected_bits", "optics", "priority_discards"]


class PlannedFault(Section):
    fault: Annotated[str, AfterValidator(lambda name: fault_named(name).name)]
    device: str | None = None
    port: str | None = None
    at_s: float = Field(0, ge=0, le=MAX_DURATION_S)
    for_s: float | None = Field(None, gt=0)
    severity: float = Field(0.5, ge=0, le=1)


class Scenario(Quirks):
    version: Literal[1] = 1
    fabric: str = DEFAULT_FABRIC
    workload: Annotated[str, any_case, AfterValidator(lambda name: Workload(name).name)] = "allreduce"
    routing: Annotated[Literal["ecmp", "spray"], any_case] = "ecmp"
    expert_gpus: int | None = Field(None, ge=2, le=576)
    seed: int = Field(0, ge=0)
    interval_s: float = Field(DEFAULT_INTERVAL_S, ge=MIN_INTERVAL_S, le=MAX_INTERVAL_S)
    duration_s: float | None = Field(None, gt=0, le=MAX_DURATION_S)
    priority: int = Field(3, ge=0, le=7)
    nuisances: bool = True
    without: list[Annotated[_CounterGroup, any_case]] = Field([])
    faults: list[PlannedFault] = Field([], max_length=MAX_FAULTS)

    @property
    def states_settings(self) -> bool:
        return super().states_settings or any(fault_named(each.fault).needs_settings for each in self.faults)

    def simulation(self, start: float = DEFAULT_START) -> Simulation:
        simulation = Simulation(
            self.fabric,
            Workload(self.workload, self.routing, self.expert_gpus),
            self.seed,
            self.interval_s,
            start,
            nuisances=self.nuisances,
            without=self.without,
            priority=self.priority,
            quirks=self,
        )
        for index, each in enumerate(self.faults):
            try:
                simulation.inject(
                    each.fault, each.device, each.port, severity=each.severity, after_s=each.at_s, for_s=each.for_s
                )
            except InputError as error:
                raise InputError(f"faults.{index}: {error}") from None
        return simulation


def load_scenario(file_or_example: str | Path) -> Scenario:
    path = Path(file_or_example)
    if not path.exists():
        if str(path) not in EXAMPLES:
            raise InputError(f"{path}: no such file, nor one of the examples: {', '.join(EXAMPLES)}")
        path = EXAMPLES[str(path)]
    return parse_scenario(read_yaml(path), str(path))


def parse_scenario(document: Any, source: str) -> Scenario:
    if not isinstance(document, Mapping):
        raise InputError(f"{source}: a scenario is a mapping, with keys such as fabric and faults")
    try:
        # A key with nothing after it, as when all its items are commented out, is not given.
        return Scenario.model_validate({key: value for key, value in document.items() if value is not None})
    except ValidationError as error:
        raise explain(error, source, (*Scenario.model_fields, *PlannedFault.model_fields)) from None

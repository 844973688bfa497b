"""One port in a port stage of its own, to see the signals that its readings give."""

from collections import Counter

from collector.engine.ports.stage import PortStage
from collector.model.catalogue import is_counter
from collector.model.samples import Column, Declaration, Port, Report


class Probe:
    name = "probe"

    def __init__(self, *names, interval=10.0, **readings):
        self.readings = {"oper_up": 1, "speed_gbps": 400} | readings
        self.totals = Counter(dict.fromkeys(names, 0))
        columns = tuple(Column(name) for name in (*self.readings, *names))
        self.declaration = Declaration("leaf0", (Port("swp1"),), columns, interval)
        self.stage, self.now = PortStage([self]), 1_800_000_000.0
        self.step()

    def watch(self, samples):
        self.samples = samples

    def step(self, **values):
        """A counter's value is its rise; any other is the reading, which holds from then on."""
        self.totals.update({name: value for name, value in values.items() if is_counter(name)})
        self.readings |= {name: value for name, value in values.items() if not is_counter(name)}
        self.now += self.declaration.interval_s
        report = Report.from_values(self.declaration, self.now, [self.readings | dict(self.totals)])
        list(self.stage.step([report], self.now))
        return self

    def __getitem__(self, signal):
        return float(self.samples[signal][0])

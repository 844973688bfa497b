"""Which falls in a job's pace are slowdowns, what began with each, and what they cost."""

from collector.answers.impact.falls import LEAST_FALL, Fall
from collector.answers.impact.finding import JobFinding, Spell
from collector.answers.impact.pace import JobPace, Turn
from collector.answers.impact.turns import Turns
from collector.model.alert import rfc3339
from collector.model.document import Document
from collector.model.history import HOUR_S
from collector.model.wording import gpu_hours, plural
from collector.parsing.times import duration

_LONGEST_INTERLUDE = 60  # minutes of an evaluation or the like
_LONGEST_START, _START_SHARE = 15, 0.25  # minutes of loading and warming up, and their most against what follows


class JobCost:
    """It marks the findings that began with a turn, and gives them their cost."""

    def __init__(self, pace: JobPace, turns: Turns, findings: list[JobFinding], gpus: int, is_job: bool) -> None:
        """Unless `is_job`, the nodes may just have had no work once their traffic stopped."""
        self._pace, self._gpus, self._is_job = pace, gpus, is_job
        self._causes: dict[Fall, list[JobFinding]] = {}  # of each slowdown
        self._unknown = pace.why_unknown()
        self._shares: dict[JobFinding, list[tuple[Fall, float]]] = {}
        for turn in turns.all:
            self._weigh(turn, turns, findings)
        for finding in findings:
            if finding.proves_harm and not finding.began_with_it:
                self._measure(finding)
        if not pace.is_comparable:
            self._causes, self._shares = {}, {}
        for finding, falls in self._shares.items():
            if finding.proves_harm:
                finding.gpu_hours_lost = self._gpu_hours(sum(self._lost_s(fall) * share for fall, share in falls))

    @property
    def has_slowed(self) -> bool:
        return bool(self._causes)

    def to_json(self) -> Document:
        pace, stop = self._pace, self._pace.stop
        answer: Document = dict.fromkeys(("slowdown", "slowdown_since", "slowdown_until", "gpu_hours_lost"))
        answer |= {"gpus": self._gpus, "stopped_at": rfc3339(pace.span(stop)[0]) if stop else None}
        is_over = stop and stop.minutes >= pace.least_minutes and stop not in self._causes
        ending = f" Its traffic stopped at {_minute(pace.span(stop)[0])}." if stop and is_over else ""
        if not self._causes and self._unknown:
            return answer | {"pace": f"The job's pace cannot be told: {self._unknown}.{ending}"}
        if not self._causes:
            text = f"The job's traffic shows no lasting fall in its pace.{ending}"
            return answer | {"slowdown": 0.0, "gpu_hours_lost": 0.0, "pace": text}
        lost_s: dict[Fall, float] = {}
        for fall in self._causes:
            lost_s[self._outermost(fall)] = lost_s.get(self._outermost(fall), 0) + self._lost_s(fall)
        worst = max(lost_s, key=lost_s.__getitem__)
        slowdown, (since, until) = round(min(lost_s[worst] / pace.seconds(worst), 1), 2), pace.span(worst)
        hours = self._gpu_hours(sum(lost_s.values()))
        return answer | {
            "slowdown": slowdown,
            "slowdown_since": rfc3339(since),
            "slowdown_until": None if pace.goes_on(worst) else rfc3339(until),
            "gpu_hours_lost": hours,
            "pace": self._words(worst, slowdown, hours, len(lost_s) - 1) + ending,
        }

    def _weigh(self, turn: Turn, turns: Turns, findings: list[JobFinding]) -> None:
        (since, until), fall, is_routine = turns.window(turn), turn.fall, turns.is_routine(turn)
        causes = {
            finding: spell
            for finding in findings
            for spell in finding.spells
            if since <= spell[0] <= until and (finding.proves_harm or not is_routine)
        }
        for finding in causes:
            finding.began_with_it = True
        if not fall or fall.minutes < self._pace.least_minutes:
            return
        shares = {finding: self._share_within(fall, spell) for finding, spell in causes.items()}
        if turn.is_last and self._is_job:  # a moment's fault is enough to hang it
            shares = dict.fromkeys(causes, 1.0)
        elif turn.is_last:
            shares = {finding: share for finding, share in shares.items() if finding.proves_harm and share >= 0.5}
        for finding, share in shares.items():
            if finding.name and share >= 0.5 and not turn.is_last and self._pace.is_comparable:
                finding.doubt = None
            self._shares.setdefault(finding, []).append((fall, share))
        if shares or (not turn.is_last and self._counts_alone(fall)):
            self._causes[fall] = list(shares)

    def _counts_alone(self, fall: Fall) -> bool:
        """With nothing to explain it, a fall may be what the job was meant to do."""
        pace = self._pace
        if pace.minutes_before(fall) < min(_LONGEST_START, _START_SHARE * fall.minutes):
            return False
        if pace.has_recovered(fall):
            return fall.minutes > _LONGEST_INTERLUDE and not pace.begins_idle(fall) and not pace.times_seen(fall)
        if pace.begins_idle(fall):
            self._unknown = "it paused and then sent less, as a new run or phase does"
        elif pace.times_seen(fall):
            self._unknown = "it sends less for now, as it has done before for a while"
        else:
            return True
        return False

    def _measure(self, finding: JobFinding) -> None:
        """The harm is proved, so what the job lost meanwhile is laid to it, however little."""
        for since, until in finding.spells:
            if (fall := self._pace.fall_during(since, until)) is None:
                continue
            falls = self._shares.setdefault(finding, [])
            is_apart = all(each.end <= fall.first or fall.end <= each.first for each in self._causes)
            if fall.share >= LEAST_FALL / 2 and is_apart:
                self._causes[fall] = []
            if fall in self._causes:
                self._causes[fall].append(finding)
                finding.began_with_it = True
                falls.append((fall, 1.0))
            elif not is_apart and not falls:
                del self._shares[finding]  # its part in a slowdown that began without it is not known

    def _share_within(self, fall: Fall, spell: Spell) -> float:
        since, until = self._pace.span(fall)
        return min(max(spell[1] - min(since, spell[0]), 0) / (until - since), 1)

    def _outermost(self, fall: Fall) -> Fall:
        return max((each for each in self._causes if each.holds(fall)), key=lambda each: each.minutes)

    def _lost_s(self, fall: Fall) -> float:
        return (fall.before - fall.level) / self._outermost(fall).before * self._pace.seconds(fall)

    def _gpu_hours(self, lost_s: float) -> float:
        return round(self._gpus * lost_s / HOUR_S, 2)

    def _words(self, fall: Fall, slowdown: float, hours: float, others: int) -> str:
        (since, until), goes_on = self._pace.span(fall), self._pace.goes_on(fall)
        state = "stalled" if fall is self._pace.stop else f"{slowdown:.0%} slower"
        if goes_on:
            text = f"The job has been {state} since {_minute(since)}"
        else:
            text = f"The job was {state} for {duration(until - since)} from {_minute(since)}"
        if named := [each.name for each in self._causes[fall] if each.name and each.proves_harm]:
            text += f", when {named[0]} began"
        that = f"With {plural(others, 'other slowdown')}, that" if others else "That"
        text += f". {that} is {gpu_hours(hours)}{' so far' * goes_on}, on {plural(self._gpus, 'GPU')}."
        doubt = "" if self._causes[fall] else ", in which a slow node and a new phase of the job look alike"
        return f"{text} This is an estimate from traffic{doubt}."


def _minute(time: float) -> str:
    return f"{rfc3339(time)[:16].replace('T', ' ')} UTC"

"""An adapter's PCIe path is narrower or slower than its port needs, or makes errors."""

from collections.abc import Hashable, Iterable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.episodes import Episode
from collector.engine.analysis.fault import Fault, Grade, Proof, connected
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.narrow_links import CommonNarrowing, address_of, judge_links, states_link
from collector.engine.analysis.pcie_accounts import PcieSign, account_of_many, account_of_path, errors_in_words
from collector.engine.analysis.pcie_errors import LoggedErrors, PcieLog, bridges_of
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.analysis.roce.harm import cables_at, is_pausing
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import Gap, Need, Remedies, is_switch
from collector.engine.fabric.remembered import has_held_for, remembered
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.state import LIVE, StreakColumns
from collector.engine.tuning import Tuning
from collector.model import gap_remedies
from collector.model.alert import Alert
from collector.model.arrays import Bools
from collector.model.pcie import card_of

KIND = "pcie_degraded"
_CORRECTED, _UNCORRECTED = "pcie_corrected_errors", "pcie_uncorrected_errors"
_EPISODE = StreakColumns(KIND)
_RECENT, _LOST = LIVE.column(f"{KIND}.corrected", np.float32), LIVE.column(f"{KIND}.uncorrected", np.float32)


class Settings(Tuning):
    corrected_errors: int = Field(10, ge=1)
    within_s: float = Field(120, gt=0)
    # It outlasts the minute in which a collector that has just started knows only some of the hosts.
    lasting_s: float = Field(90, ge=0)


class AerGrounds(Grounds):
    corrected_errors: float = 0
    uncorrected_errors: float = 0


def _on_hosts(scene: Scene, ports: Bools) -> Bools:
    return np.asarray(scene.device_sum(np.flatnonzero(ports)) > 0)


def _states_links(scene: Scene) -> Bools:
    return _on_hosts(scene, states_link(scene))


class PcieDegraded(Detector[Settings]):
    name, settings_type = KIND, Settings
    groups = True
    implies = Implications(drains_host=True, spares_cable=True)
    needs = (Need("PCIe links", _states_links, Remedies(gap_remedies.PCIE)).unless(is_switch),)
    period_s = 5.0

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._log = PcieLog()

    def watch(self, samples: Batch) -> Suspects | None:
        if _CORRECTED not in samples and _UNCORRECTED not in samples:
            return None
        corrected, uncorrected = np.nan_to_num(samples[_CORRECTED]), np.nan_to_num(samples[_UNCORRECTED])
        if _RECENT not in samples.state and not np.count_nonzero(corrected + uncorrected):
            return None
        tuned = partial(self.settings.value, traits=samples.traits)
        # Counts that fade, so that at a steady rate they settle at the errors of `within_s`.
        kept = np.exp(-samples.elapsed / tuned("within_s"))
        share = 1 if samples.is_snapshot else np.minimum(1, tuned("within_s") / samples.elapsed)
        recent = kept * np.nan_to_num(samples.recall(_RECENT)) + share * corrected
        samples.remember(_RECENT, recent)
        is_hit = (uncorrected > 0) | ((corrected > 0) & (recent >= tuned("corrected_errors")))
        episode = samples.episode(_EPISODE, is_hit, np.maximum(tuned("within_s"), 2.5 * samples.interval))
        lost = np.where(episode.samples > 0, np.nan_to_num(samples.recall(_LOST)) + uncorrected, 0)
        samples.remember(_LOST, lost)

        def evidence(port: int) -> dict[str, float]:
            return {"corrected_errors": round(recent[port]), "uncorrected_errors": lost[port]}

        # A link that trains again makes one burst of corrected errors.
        return Suspects((lost > 0) | episode.lasts(2, 0), episode.since, episode.seen_at, lost > 0, evidence)

    def prove(self, snapshot: Batch) -> Iterable[Proof]:
        for finding in self.found_in(snapshot):
            grounds = AerGrounds(finding)
            text = f"its PCIe path has had {errors_in_words(grounds.corrected_errors, grounds.uncorrected_errors)}"
            yield Proof(finding.port, Grade.BAD, text, cause="errors")

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        signs = [*self._narrow(scene), *self._logged(scene), *_counted_signs(scene)]
        with_errors = {row for sign in signs if not sign.narrow for row in sign.rows}
        for common in remembered(scene, judge_links).common if scene.fabric.settings else ():
            yield from self._of_many(scene, common, [row for row in common.rows if row not in with_errors])

        def ties(sign: PcieSign) -> list[Hashable]:
            host, first = int(scene.fabric.owner[sign.rows[0]]), sign.rows[0]
            cards = [(host, card_of(address_of(scene, row)) or row) for row in sign.rows]
            # A bridge's errors are counted for every port behind it.
            counts = (sign.corrected, sign.uncorrected)
            return [*cards, *((host, each, counts) for each in bridges_of(scene, first)[-1:] if not sign.narrow)]

        for same in connected(signs, ties):
            rows = sorted({row for sign in same for row in sign.rows}, key=lambda row: (row not in self.alerted, row))
            since, seen_at = min(each.since for each in same), max(each.seen_at for each in same)
            is_critical, account = any(each.uncorrected for each in same), partial(account_of_path, scene, rows, same)
            yield Fault(rows[0], since, seen_at, is_critical, account, rows, rows.copy)

    def _of_many(self, scene: Scene, common: CommonNarrowing, rows: list[int]) -> Iterator[Fault]:
        if not rows:
            return
        rows.sort(key=lambda row: row not in self.alerted)
        seen_at, link = float(scene.fabric.time[scene.fabric.owner[rows]].max()), common.links[0]
        key = link.why, link.paths[0].link, link.target, common.is_fleet_wide
        episode = self.episodes.note(key, seen_at, scene.interval(rows[0]))
        if scene.is_snapshot or rows[0] in self.alerted or self._has_lasted(scene, episode, rows[0]):
            account = partial(account_of_many, scene, rows, common)
            yield Fault(rows[0], episode.since, seen_at, False, account, rows, rows.copy)

    def _narrow(self, scene: Scene) -> Iterator[PcieSign]:
        for narrow in remembered(scene, judge_links).narrow if scene.fabric.settings else ():
            rows = [each.row for each in narrow.paths]
            episode = self.episodes.note(rows[0], scene.sampled_at(rows[0]), scene.interval(rows[0]))
            is_known = scene.is_snapshot or not self.alerted.keys().isdisjoint(rows)
            if is_known or self._has_lasted(scene, episode, rows[0]) or is_pausing(scene, cables_at(scene, rows)):
                yield PcieSign(rows, episode.since, scene.sampled_at(rows[0]), narrow)

    def _has_lasted(self, scene: Scene, episode: Episode, row: int) -> bool:
        lasting_s = float(self.tuned("lasting_s", scene, row))
        return episode.lasts(2, lasting_s) and has_held_for(scene, episode.since, lasting_s)

    def _logged(self, scene: Scene) -> Iterator[PcieSign]:
        for logged in self._log.errors(scene):
            if sign := self._sign_in(scene, logged):
                yield sign

    def _sign_in(self, scene: Scene, logged: LoggedErrors) -> PcieSign | None:
        row = logged.rows[0]
        many, within_s = int(self.tuned("corrected_errors", scene, row)), float(self.tuned("within_s", scene, row))
        runs = zip(logged.corrected, logged.corrected[many - 1 :], strict=False)
        spans = [(first.time, last.time) for first, last in runs if last.time - first.time <= within_s]
        oldest = -np.inf if scene.is_snapshot else scene.sampled_at(row) - within_s
        spans = [span for span in spans if span[1] >= oldest]
        lost = [each.time for each in logged.uncorrected if each.time >= oldest]
        if not (times := [*lost, *(time for span in spans for time in span)]) or is_outside_fabric(scene, row):
            return None
        corrected = sum(min(times) <= each.time <= max(times) for each in logged.corrected)
        address = (logged.uncorrected or logged.corrected)[0].address
        return PcieSign(logged.rows, min(times), scene.sampled_at(row), None, corrected, len(lost), address)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """The end of errors shows in the same reports as their rise."""
        is_read = alert.cause == "errors" or remembered(scene, judge_links).is_read[place]
        return scene.sampled_at(place) if is_read or scene.value("admin_up", place) == 0 else None

    def gaps(self, scene: Scene) -> Iterator[Gap]:
        if scene.fabric.settings:
            in_doubt = _on_hosts(scene, remembered(scene, judge_links).is_in_doubt)
            yield Gap(
                "the speeds of ports whose PCIe links may be too narrow", in_doubt, Remedies(gap_remedies.HOST_COUNTERS)
            )


def _counted_signs(scene: Scene) -> Iterator[PcieSign]:
    for row, finding in scene.findings(KIND).items():
        if not is_outside_fabric(scene, row):
            grounds = AerGrounds(finding)
            yield PcieSign(
                [row], finding.since, finding.seen_at, None, grounds.corrected_errors, grounds.uncorrected_errors
            )

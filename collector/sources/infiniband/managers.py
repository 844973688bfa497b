"""Asks a subnet's managers for their states. A dead master leaves its ports Active, so nothing else shows it."""

from collections.abc import Awaitable, Callable

from collector.model.device_settings.subnet import ManagerState
from collector.parsing.sminfo import ManagerAnswer, manager_lids, masters_settings, sminfo_answers, went_unanswered
from collector.sources.infiniband.output import Output

_MOST_MANAGERS = 8


class ManagerWatch:
    """sminfo is given one address at most: with a second argument it sets the manager's state."""

    def __init__(self, run: Callable[..., Awaitable[Output]]) -> None:
        self._run = run
        self._master = ManagerAnswer(ManagerState.SILENT)  # as it last answered

    async def settings(self) -> tuple[dict[str, str], str]:
        """What the sweeping port knows of its manager, or else why that is not known."""
        asked = await self._run("sminfo")
        if answers := sminfo_answers(asked.text):
            self._master = answers[0]
        elif not went_unanswered(asked.problem):
            return {}, f"the subnet manager is not watched: sminfo: {asked.problem or 'its output was not understood'}"
        # `saquery SMIR` would leave out a manager whose sm_key differs, and that is the one that stays a master.
        listing = await self._run("saquery", "-s")
        if not answers:
            # An M_Key stops sminfo's packets, but not those to the master's administration service.
            state = ManagerState.SILENT if listing.problem else ManagerState.MASTER
            return self._master._replace(state=state).settings, ""
        others = [lid for lid in manager_lids(listing.text) if lid != self._master.lid][:_MOST_MANAGERS]
        for lid in others:
            answers += sminfo_answers((await self._run("sminfo", str(lid))).text)
        masters = masters_settings(answers)
        return self._master.settings | (masters if len(masters) > 1 else {}), ""

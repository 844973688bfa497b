"""The silences to offer for one alert. Each is tried against it, so none is offered that would leave it paging."""

from collections.abc import Iterator

from collector.alerting.aliases import Aliases
from collector.alerting.silences import Silence, Subject
from collector.model.document import Document
from collector.model.samples import MAX_NAME_LENGTH
from collector.topology.patterns import is_plain_name

_MOST_NAMED = 8


def silence_choices(alert: Document, aliases: Aliases) -> list[Document]:
    """The narrowest first. A place that has recovered counts too, since the alert goes on if it fails again."""
    places = [place | {"ongoing": True} for place in alert["faulty"]]
    subject = Subject.of(alert | {"faulty": places}, aliases)

    def covers(matchers: Document) -> bool:
        return len(Silence("", 0, 0, **matchers).covered(subject)) == len(subject.places)

    offered = [("This incident", {"incident_id": alert["incident_id"]})]
    offered += [each for each in _at_its_own_place(alert) if covers(each[1])]
    if len(offered) == 1:
        offered += [each for each in _at_every_place(places) if covers(each[1])][:1]
    return [{"label": label, "matchers": matchers} for label, matchers in offered]


def _at_its_own_place(alert: Document) -> Iterator[tuple[str, Document]]:
    device, port = alert["device"], alert["port"]
    if is_plain_name(device):
        if port and is_plain_name(port):
            yield f"Anything on {device} {port}", {"device": device, "port": port}
        yield f"Anything on {device}", {"device": device}


def _at_every_place(places: list[Document]) -> Iterator[tuple[str, Document]]:
    """The devices at one end or the other of the faulty cables, the fewer first."""
    sides = [{place[end] or place["device"] for place in places} for end in ("device", "peer_device")]
    for names in sorted(map(sorted, sides), key=len):
        listed = ",".join(names)
        # In a list, a space would make two names of one.
        is_exact = all(map(is_plain_name, names)) and (len(names) == 1 or len(listed.split()) == 1)
        if is_exact and 0 < len(names) <= _MOST_NAMED and len(listed) <= MAX_NAME_LENGTH:
            yield f"Anything on {', '.join(names)}", {"device": listed}

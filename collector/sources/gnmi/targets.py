"""Every switch that the config lists, in itself or in files of targets, with all that is needed to dial it."""

from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from collector.model.errors import InputError
from collector.parsing.documents import explain, read_yaml
from collector.sources.gnmi.access import Access
from collector.sources.gnmi.profile import Profile, load_profiles
from collector.sources.gnmi.settings import GnmiSettings, Target, TargetList, check_names_differ, with_defaults


class ReadyTarget(NamedTuple):
    target: Target
    profile: Profile
    access: Access


def read_targets(settings: GnmiSettings) -> list[ReadyTarget]:
    """Reads every file that they name, and connects to nothing."""
    targets = [*settings.targets, *(each for path in settings.target_files for each in _listed_in(path, settings))]
    check_names_differ(targets)
    profiles, ready = load_profiles(settings.profile_files), []
    for target in targets:
        try:
            if (profile := profiles.get(target.profile) or profiles.get(target.profile.lower())) is None:
                raise InputError(f"the profile {target.profile} is none of {', '.join(profiles)}")
            ready.append(ReadyTarget(target, profile, Access(target)))
        except InputError as error:
            raise InputError(f"gNMI target {target.name}: {error}") from None
    return ready


def _listed_in(path: Path, settings: GnmiSettings) -> tuple[Target, ...]:
    document = read_yaml(path)
    if isinstance(document, list):
        document = {"targets": document}
    # A file that is caught while it is being written must not pass for one that lists no switch.
    if not isinstance(document, dict) or document.get("targets") is None:
        raise InputError(f"{path}: expected a list of targets, alone or under `targets`; for none, write []")
    defaults = with_defaults(document.get("defaults") or {}, settings.defaults)
    try:
        return TargetList.model_validate(document | {"defaults": defaults}).targets
    except ValidationError as error:
        raise explain(error, str(path), (*Target.model_fields, *TargetList.model_fields)) from None

"""Writes the table of docs/settings.md from the catalogue: python -m tests.settings_page"""

from pathlib import Path

from collector.model.device_settings import SETTINGS, Alike, FarEnd

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_HEADING = "## The settings\n"
_TRAITS = (Alike.BOARD, Alike.ROLE, Alike.RAIL, Alike.PLATFORM)


def page():
    lines = ["| Name | Meaning | Of a | Cause | Judged against | Fails `check` | Needs |", "|---" * 7 + "|"]
    for name, spec in SETTINGS.items():
        judged = (f"`{spec.cause}`", _judged_against(spec), "yes" if spec.slows_jobs else "no")
        cells = (
            f"`{name}`",
            spec.title,
            spec.scope,
            *(judged if spec.cause else ("", "", "")),
            spec.read_with.privilege,
        )
        lines.append(f"| {' | '.join(cells)} |")
    prose = PAGE.read_text(encoding="utf-8").partition(_HEADING)[0]
    return f"{prose}{_HEADING}\nA setting without a cause is context for the others.\n\n" + "\n".join(lines) + "\n"


def _judged_against(spec):
    traits = ", ".join(each.name.lower() for each in _TRAITS if each in spec.alike)
    ways = {
        f"hosts of one {traits}": traits,
        "a switch's like ports": Alike.SWITCH in spec.alike,
        "the far end": spec.far_end is not FarEnd.ANY,
        f"a rule that forbids {' and '.join(f'`{each}`' for each in spec.wrong)}": spec.wrong,
    }
    return "; ".join(way for way, is_used in ways.items() if is_used) or "other settings"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

"""Each detector's runbook as a page, with the defaults of its settings taken from the code."""

from functools import cache
from html import escape
from importlib.resources import files

from markdown_it import MarkdownIt

from collector.engine.alerts.inhibition import INHIBITIONS
from collector.engine.detectors.registry import DETECTORS, KINDS
from collector.engine.tuning import Scope, Tuning

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_SETTINGS = "\n## Settings\n\n| Setting | Meaning |\n|---|---|\n"
_HOLD = "| `hold_s` | How long samples must show no fault before the alert resolves |\n"
_SYMPTOM = "- A symptom of another alert. The manual's `docs/inhibition.md` says which alert hides which.\n"
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · Fabricwatch</title>
<link rel="icon" href="{root}web/icon.svg">
<link rel="stylesheet" href="{root}web/style.css">
<header class="top">
<a class="brand" href="{root}"><img src="{root}web/icon.svg" alt="">Fabricwatch</a>
<nav><a href="{root}#/">Fabric</a><a href="{root}#/alerts">Alerts</a><a href="{root}#/silences">Silences</a>
<a href="{root}#/job">Jobs</a><a href="{root}#/repairs">Repairs</a><a href="{root}#/report">Report</a>
<a href="{root}#/settings">Settings</a><a href="{root}#/coverage">Coverage</a>
<a href="{root}runbooks" aria-current="page">Runbooks</a></nav>
</header>
<main class="prose">{body}</main>
</html>
"""


def runbook_text(kind: str) -> str:
    """Its file, and what many kinds share, unless the file has more to say of that."""
    own = (files("collector.engine.detectors") / "runbooks" / f"{kind}.md").read_text(encoding="utf-8")
    prose, _, settings = own.partition(_SETTINGS)
    if _SYMPTOM not in prose and any(kind in row.symptoms for row in INHIBITIONS):
        prose += _SYMPTOM
    return prose + _SETTINGS + settings + ("" if "| `hold_s` |" in settings else _HOLD)


@cache
def runbook_page(kind: str) -> str:
    settings = next(each.settings_type for each in DETECTORS if each.name == kind)
    text = runbook_text(kind).replace(".md)", ")")  # the files link to each other by file name
    body = _MARKDOWN.render(f"{text}\n{_defaults(kind, settings)}")
    return _PAGE.format(title=escape(kind), root="../", body=body)


@cache
def index_page() -> str:
    # A runbook's first paragraph, after its title, says what the alert means.
    meanings = {kind: " ".join(runbook_text(kind).split("\n\n")[1].split()) for kind in sorted(KINDS)}
    rows = "".join(f"| [`{kind}`](runbooks/{kind}) | {meaning} |\n" for kind, meaning in meanings.items())
    body = _MARKDOWN.render(f"# Runbooks\n\n| Alert | What it means |\n|---|---|\n{rows}")
    return _PAGE.format(title="Runbooks", root="./", body=body)


def _defaults(kind: str, settings: type[Tuning]) -> str:
    rows = []
    for name, field in settings.model_fields.items():
        if type(field.default) in (int, float):
            special = [
                f"; {override[name]:g} where "
                + " and ".join(f"`{key}` is `{override[key]}`" for key in Scope.model_fields if key in override)
                for override in settings.built_in_overrides
                if name in override
            ]
            rows.append(f"| `{name}` | {field.default:g}{''.join(special)} |\n")
    return (
        f"## Defaults\n\n| Setting | Default |\n|---|---|\n{''.join(rows)}\n"
        f"Change them under `detectors.{kind}` in the config file. There, `enabled: false` switches the detector off,"
        " `severity` fixes its alerts' severity, and `overrides` lists other values for some devices or ports.\n"
    )

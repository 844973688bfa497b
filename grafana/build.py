"""Write the dashboards' JSON."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.boards import collector_health, congestion, link, link_health, overview

FOLDER = Path(__file__).parent / "dashboards"


def render() -> dict[str, str]:
    """The text of each file, by its name."""
    boards = [module.build() for module in (overview, link_health, link, congestion, collector_health)]
    return {f"{each.uid}.json": json.dumps(each, cls=JSONEncoder, indent=1, sort_keys=True) + "\n" for each in boards}


if __name__ == "__main__":
    for name, text in render().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
        print(FOLDER / name)

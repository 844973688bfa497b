"""The files under deploy/, and the page that explains them."""

import re
import subprocess

from tests.support import ROOT

DEPLOY = ROOT / "deploy"
MANUAL = (ROOT / "docs/deploy.md").read_text()


def block(holding):
    """The manual's one code block that holds this text."""
    [found] = [text for text in re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL) if holding in text]
    return found


def output(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout

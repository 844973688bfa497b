import re
import shlex
import subprocess
import sys

import pytest

from tests.support import ROOT


def test_the_committed_stubs_are_current(tmp_path):
    recipe = re.search(r"^stubs:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    (tmp_path / "tests/wire").mkdir(parents=True)
    script = recipe.replace("$(BIN)/python", shlex.quote(sys.executable)).replace("$(STUBS)", str(tmp_path))
    subprocess.run(["sh", "-ec", script], cwd=ROOT, check=True)

    def stubs(root):
        return {path.relative_to(root): path.read_text() for path in root.glob("*/wire/*_pb2*")}

    assert stubs(tmp_path) and stubs(ROOT) == stubs(tmp_path), "run `make stubs`"


@pytest.mark.needs("buf")
def test_the_protocol_passes_buf_lint():
    linted = subprocess.run(["buf", "lint", "protos"], cwd=ROOT, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr

"""One meaning for each class name."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

import collector


@pytest.mark.slow
def test_no_two_classes_share_a_name_but_for_the_detectors_settings():
    root, modules = Path(collector.__file__).parent, defaultdict(list)
    for path in root.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body if "_pb2" not in path.name else ():
            if isinstance(node, ast.ClassDef) and (node.name, path.parent.name) != ("Settings", "detectors"):
                modules[node.name.lstrip("_")].append(str(path.relative_to(root)))
    assert "Alert" in modules
    assert {name: paths for name, paths in modules.items() if len(paths) > 1} == {}

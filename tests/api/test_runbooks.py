import pkgutil
import re
from importlib.resources import files

import pytest

import collector.engine.detectors
from collector.api.runbooks import runbook_text
from collector.engine.detectors.registry import DETECTORS, KINDS
from tests.harness import Collector

SHARED_MODULES = {"base", "coverage", "exemptions", "implications", "needs", "registry"}


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("data")) as collector:
        yield collector.http


def test_registry_modules_and_runbooks_agree():
    modules = {each.name for each in pkgutil.iter_modules(collector.engine.detectors.__path__)} - SHARED_MODULES
    pages = {each.name.removesuffix(".md") for each in (files("collector.engine.detectors") / "runbooks").iterdir()}
    assert sorted(KINDS) == sorted(modules) == sorted(pages)
    assert [each.__module__ for each in DETECTORS] == [f"collector.engine.detectors.{kind}" for kind in KINDS]


@pytest.mark.parametrize("detector", DETECTORS, ids=KINDS)
def test_a_runbook_has_every_section_and_names_exactly_the_detectors_settings(detector):
    text = runbook_text(detector.name)
    headings = [detector.name, "What to do", "How it is decided", "What does not raise it", "Settings"]
    assert re.findall(r"^#+ (.*)", text, re.MULTILINE) == headings
    first_cells = re.findall(r"^\| (`.*?) \|", text.partition("## Settings")[2], re.MULTILINE)
    named = set(re.findall(r"`(\w+)`", " ".join(first_cells)))
    assert named == set(detector.settings_type.model_fields) - {"enabled", "severity", "overrides"}
    assert set(re.findall(r"\]\((.*?)\)", text)) <= {f"{kind}.md" for kind in KINDS}


def test_the_index_leads_to_every_runbook(http):
    links = re.findall(r'href="(runbooks/\w+)"', http.get("/runbooks").text)
    assert links == [f"runbooks/{kind}" for kind in sorted(KINDS)]
    for link in links:
        page = http.get(link).text
        assert f"<h1>{link.removeprefix('runbooks/')}</h1>" in page
        assert '.md"' not in page
    assert http.get("/runbooks/no_such_kind").status_code == 404


def test_a_served_runbook_has_the_defaults_of_the_code(http):
    settings = next(each for each in DETECTORS if each.name == "link_down").settings_type()
    page = http.get("/runbooks/link_down").text
    assert f"<td><code>lasting_s</code></td>\n<td>{settings.lasting_s:g}</td>" in page
    long_haul = settings.built_in_overrides[0]["training_s"]
    assert f"{long_haul:g} where <code>domain</code> is <code>scale_across</code>" in page

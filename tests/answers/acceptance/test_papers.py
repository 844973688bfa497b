import csv
import io
import re

import pytest

from collector.answers.acceptance import document
from collector.cli.main import main
from tests.answers.acceptance.new_site import Site

pytestmark = pytest.mark.slow

FAILING = {"since": "8m", "max_flaps": 0}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")).running() as site:
        site.play(4)
        for host in ("gpu1", "gpu2", "gpu3"):
            site.counts[host]["link_downs"] += 1
        site.play(5)
        yield site


def test_rows_carry_rack_height_and_label_at_both_ends(site):
    cable = site.cables(**FAILING)["gpu1"]
    ends = [[cable[end + name] for name in ("device", "rack", "height", "label")] for end in ("", "peer_")]
    assert ends == [["gpu1", "R10", 4, "C1-A"], ["leaf1", "N1", 40, "C1-B"]]


def test_the_technicians_list_is_in_walking_order_and_fits_a_page(site):
    text = site.get(**FAILING, format="worklist").text
    assert re.findall(r"^Rack (\S+)|At +(\S+)", text, re.M) == [
        *(("R2", ""), ("", "gpu3"), ("", "gpu2")),
        *(("R10", ""), ("", "gpu1")),
    ]
    assert "leaf1 swp1 (rack N1, U40, label C1-B)" in text
    assert text.count("Reseat the cable") == 3
    assert max(map(len, text.splitlines())) <= 80
    assert "Cables to work on: 0" in site.get(since="8m", format="worklist").text


def test_its_cells_stay_text_in_a_spreadsheet(site):
    rows = list(csv.DictReader(io.StringIO(site.get(**FAILING, format="worklist_csv").text)))
    assert [(row["rack"], row["height"], row["label"]) for row in rows] == [
        ("R2", "8", "<b>C3</b>"),
        ("R2", "30", "'=C2"),
        ("R10", "4", "C1-A"),
    ]


def test_the_document_states_its_period_criteria_and_results_and_needs_nothing_else(site):
    page = site.get(**FAILING, format="html", title="<script>Hall 4").text
    for text in ("Failed: 3", "No link drop.", "(8 min)", "3 of these cables are as planned", "gpu2 eth0 went down"):
        assert text in page
    assert "&lt;b&gt;C3" in page and "&lt;script&gt;Hall 4" in page
    assert not re.search(r"<(script|b|link|img)\b|\b(src|href)=|url\(|@import", page)


def test_a_long_document_folds_its_lists_and_drops_no_cable(site, monkeypatch):
    monkeypatch.setitem(document._template().globals, "rows_in_part", 2)
    page = site.get(**FAILING, format="html").text
    assert re.findall(r"<details[^>]*>", page) == ["<details open>", "<details>"]
    assert page.count("went down") == 3


@pytest.mark.parametrize("form", ["", "--json", "--csv", "--html", "--worklist", "--worklist --csv"])
def test_the_exit_status_follows_the_verdict_only_when_asked(site, form, capsysbinary):
    def status(words):
        return main(["report", "--http", site.collector.url, "--since", "8m", *f"{form} {words}".split()])

    assert status("--max-flaps 0") == 0
    assert b"gpu1" in capsysbinary.readouterr().out
    assert [
        status(f"--strict {words}") for words in ("--min-load 40%", "--max-flaps 0", "--preset NVIDIA --max-flaps 1")
    ] == [0, 1, 3]

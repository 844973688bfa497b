import re
import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis

from tests.toy_fabric import BAD, toy_fabric

AUTHORIZATION = {"Authorization": "Bearer writer"}


@pytest.fixture
def fabric(tmp_path):
    for name in ("reader", "writer"):
        (tmp_path / name).write_text(name)
    tokens = {"read_token_file": tmp_path / "reader", "write_token_file": tmp_path / "writer"}
    with toy_fabric(tmp_path, {"http": tokens}) as fabric:
        fabric.collector.http.headers.update(AUTHORIZATION)
        fabric.collector.http.put("/api/v1/jobs", json={"jobs": [{"id": "0", "nodes": "gpu[01-04]"}]})
        fabric.set("gpu01", "eth0", BAD)
        fabric.set("leaf1", "up1", {"oper_up": 0})
        fabric.silent.add("gpu09")
        fabric.play(90)
        yield fabric


@pytest.mark.slow
def test_no_generated_request_breaks_the_daemon_or_the_document(fabric, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{fabric.collector.url}/openapi.json"]
    command += ["--header=Authorization: Bearer writer", "--seed=1", "--max-examples=10", "--no-shrink"]
    command += ["--phases=examples,coverage,fuzzing", "--suppress-health-check=all", "--generation-database=none"]
    # A schema cannot say that a time must parse, or that a silence must end in the future.
    command += ["--checks=all", "--exclude-checks=positive_data_acceptance"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_real_answers_fit_the_document(fabric):
    served = schemathesis.openapi.from_url(f"{fabric.collector.url}/openapi.json")
    alert_id = fabric.get("alerts")["alerts"][0]["id"]
    for path, request in {
        "/api/v1/alerts/{alert_id}": {"path_parameters": {"alert_id": alert_id}},
        "/api/v1/links/history": {"query": {"device": "gpu01", "port": "eth0"}},
        "/api/v1/impact": {"query": {"nodes": "gpu01", "since": "1h"}},
        "/api/v1/check": {"query": {"node": "gpu01"}},
    }.items():
        assert served[path]["GET"].Case(**request).call_and_validate(headers=AUTHORIZATION).status_code == 200


def test_the_docs_page_needs_no_other_host(fabric):
    http = fabric.collector.http
    links = re.findall(r'(?:src|href)="([^"]+)"', http.get("/docs").text)
    assert links
    assert all("//" not in link and http.get(link).status_code == 200 for link in links)

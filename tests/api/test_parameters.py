import re

import pytest

from tests.toy_fabric import toy_fabric


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with toy_fabric(tmp_path_factory.mktemp("data")) as fabric:
        yield fabric.collector.http


def test_every_route_refuses_a_parameter_that_it_does_not_know(http):
    paths = http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith("/api/") for method in paths[path]]
    assert len(routes) > 25
    for method, path in routes:
        reply = http.request(method, re.sub(r"\{\w+\}", "gpu01", path), params={"dry_run": 1})
        assert reply.status_code == 400 and "unknown parameter 'dry_run'" in reply.text, (method, path)
    assert http.get("/api/v1/ports?device=gpu01").json()["ports"][0]["signals"]  # it was not retired


@pytest.mark.parametrize(
    ("address", "complaint"),
    [
        ("alerts?devcie=gpu01", "unknown parameter 'devcie'; did you mean 'device'?"),
        ("alerts?STATE=", "did you mean 'state'?"),
        ("report?max-flaps=0", "did you mean 'max_flaps'?"),
        ("report?form=csv", "did you mean 'format'?"),
        ("alerts?device=gpu01&device=gpu02", "'device' is given more than once"),
        ("alerts?device=gpu[01-04]", "one name, and no list or pattern"),
        ("repairs?device=gpu*", "one name, and no list or pattern"),
        ("alerts?state=open", "'firing' or 'resolved'"),
        ("alerts?severity=", "critical"),
        ("repairs?status=done", "soaking"),
    ],
)
def test_a_filter_that_would_be_dropped_or_could_never_match_is_refused(http, address, complaint):
    reply = http.get(f"/api/v1/{address}")
    assert reply.status_code in (400, 422) and complaint in reply.text


@pytest.mark.parametrize("path", ["/metrics", "/healthz", "/readyz", "/", "/web/app.js", "/runbooks/bad_link", "/docs"])
def test_scrapers_probes_and_links_may_add_parameters_of_their_own(http, path):
    assert http.get(f"{path}?collect[]=a&collect[]=b&utm_source=chat").status_code == 200

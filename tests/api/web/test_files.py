import re

from tests.harness import Collector


def test_the_page_and_all_that_it_loads_come_from_the_daemon_under_a_strict_policy(tmp_path):
    with Collector(tmp_path) as collector:
        page = collector.http.get("/")
        policy = page.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in policy
        loaded = re.findall(r'<(?:script|link)[^>]* (?:src|href)="([^"]+)"', page.text)
        assert "web/app.js" in loaded
        for path in loaded:
            assert path.startswith("web/")
            reply = collector.http.get(path).raise_for_status()
            assert collector.http.get(path, headers={"If-None-Match": reply.headers["etag"]}).status_code == 304
        for path in ("/web/missing.js", "/web/vendor", "/web/%2e%2e/app.py", "/web/%00"):
            assert collector.http.get(path).status_code == 404

from tests.answers.acceptance.new_site import Site


def keep(site, **query):
    reply = site.get(keep=True, **query)
    return f"/api/v1/report/{reply.headers['Fabricwatch-Report']}", reply.json()


def test_a_kept_report_holds_what_was_true_of_the_present_when_it_was_judged(tmp_path):
    with Site(tmp_path).running() as site:
        site.play(20)
        site.values["gpu1"]["admin_up"] = site.values["gpu1"]["oper_up"] = 0
        site.play(1)
        path, judged = keep(site, since="20m")
        assert judged["verdict"] == "unknown"
        site.values.clear()
        site.play(5)
        assert site.collector.http.get(path).json() == judged
        assert site.collector.http.get(path, params={"format": "html"}).headers["Fabricwatch-Verdict"] == "unknown"
        assert site.collector.http.get(path, params={"preset": "nvidia"}).status_code == 400


def test_the_oldest_make_room_and_are_never_judged_again_in_silence(tmp_path, monkeypatch):
    monkeypatch.setattr("collector.api.kept_reports.MOST_KEPT_CABLES", 7)
    with Site(tmp_path).running() as site:
        site.play(2)
        replies = [site.collector.http.get(path) for path, _ in [keep(site) for _ in range(3)]]
        assert [each.status_code for each in replies] == [404, 200, 200]
        assert "judge the cables again" in replies[0].text

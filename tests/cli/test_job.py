import json

import pytest

from collector.cli.main import main
from tests.job_site import SWITCHES, cluster


@pytest.mark.slow
def test_the_command_gives_the_verdict_what_was_seen_and_what_was_not(tmp_path, capsys):
    with cluster(tmp_path, silent=SWITCHES) as site:
        site.start(**{"1234": "gpu[0-1]"}).drop_twice("gpu1 mlx5_0", timeouts=30_000)

        def run(*words):
            return main(["job", *words, "--http", site.collector.url]), *capsys.readouterr()

        code, text, _ = run("1234")
        assert code == 0 and text.startswith("Network at fault: yes. The link gpu1 mlx5_0 to leaf0 swp2 dropped twice")
        assert ["gpu1", "mlx5_0", "retransmissions", "30,000"] in [line.split()[:4] for line in text.splitlines()]
        assert "2 switches on the job's paths did not report" in text.partition("Not seen")[2]
        assert json.loads(run("1234", "--json")[1]) == site.impact("1234")
        assert json.loads(run("1234", "--since", "20s", "--json")[1])["network_at_fault"] == "no"
        for words, cause in [(["99"], "no such job"), (["1234", "--until", "soon"], "is not a time")]:
            code, text, error = run(*words)
            assert (code, text) == (2, "") and cause in error


@pytest.mark.slow
def test_any_nodes_get_the_answer_of_a_job_on_them(tmp_path, capsys):
    with cluster(tmp_path, warm_s=0, interval=30) as site:
        site.play(60).start(**{"1234": "gpu[0-1]"}).play(360).slow_to(0.7).play(360)

        def run(*words):
            return main(["job", *words, "--http", site.collector.url]), *capsys.readouterr()

        of_job, of_nodes = site.impact("1234"), json.loads(run("--nodes", "gpu[0-1]", "--since", "12m", "--json")[1])
        assert of_nodes == of_job | {"job": None} and of_nodes["slowdown"] == 0.3
        assert "The job has been 30% slower since" in run("--nodes", "gpu[0-1]")[1]
        for words in (["--nodes", "gpu[0-"], ["--nodes", " "], ["--nodes", "gpu0", "--until", "2h"]):
            assert run(*words)[:2] == (2, "")

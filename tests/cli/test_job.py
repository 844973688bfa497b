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

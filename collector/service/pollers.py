"""The sources that the config asks to be polled."""

from collector.service.config import Config
from collector.sources.polling import Poller


def configured_pollers(config: Config) -> dict[str, Poller]:
    """By the name that each has in /readyz and the metrics. Only the readers that are in use are loaded."""
    pollers: dict[str, Poller] = {}
    for number, prometheus in enumerate(config.prometheus, 1):
        from collector.sources.prometheus.poller import PrometheusPoller

        pollers[f"prometheus_{number}"] = PrometheusPoller(prometheus, f"prometheus_{number}")
    for number, ufm in enumerate(config.ufm, 1):
        from collector.sources.infiniband.ufm_poller import UfmPoller

        pollers[f"ufm_{number}"] = UfmPoller(ufm, f"ufm_{number}")
    return pollers

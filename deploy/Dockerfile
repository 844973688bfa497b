# From the repository's root: docker build -f deploy/Dockerfile -t fabricwatch:0.1.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY collector collector
COPY sim_agents sim_agents
RUN python -m venv /opt/fabricwatch \
    && /opt/fabricwatch/bin/pip install --no-cache-dir --constraint constraints.txt '.[cluster,kubernetes,nvlink]'

FROM python:3.11-slim-bookworm
# The host agent reads FEC, pause and module counters through ethtool, and on InfiniBand through mstflint's mstlink.
# It reads RoCE's settings through iproute2.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ethtool iproute2 mstflint \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin fabricwatch \
    && install --directory --owner fabricwatch --group fabricwatch /var/lib/fabricwatch
COPY --from=build /opt/fabricwatch /opt/fabricwatch
ENV PATH=/opt/fabricwatch/bin:$PATH
USER 10001:10001
WORKDIR /var/lib/fabricwatch
EXPOSE 9470 9471
ENTRYPOINT ["fabricwatch"]
CMD ["serve", "--data-dir", "/var/lib/fabricwatch"]

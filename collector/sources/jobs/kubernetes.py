"""The calls that are made to Kubernetes. Import this only where it is switched on: its client is an extra."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Literal

import httpx2
from lightkube import ALL_NS, ApiError, AsyncClient, ConfigError, KubeConfig
from lightkube.operators import not_equal
from lightkube.resources.core_v1 import Node, Pod
from lightkube.types import PatchType
from msgspec import DecodeError

from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.sources.jobs.pods import Workloads
from collector.sources.jobs.settings import KubernetesSettings

CONDITION = "FabricwatchNetworkFault"
ConditionReason = Literal["DrainAdvised", "LinksVerified", "PlaceNeeded"]
_PAGE = 250  # a page is decoded in the event loop
_REQUEST_TIMEOUT_S = 30.0
_TIMEOUT_S = 240.0  # the server forgets a paged list after five minutes


class Kubernetes:
    def __init__(self, client: AsyncClient, settings: KubernetesSettings) -> None:
        self._client, self._settings = client, settings

    async def jobs(self) -> list[Job]:
        workloads = Workloads(self._settings.resources)
        placed = {"spec.nodeName": not_equal("")}
        async for pod in self._client.list(Pod, namespace=ALL_NS, chunk_size=_PAGE, fields=dict(placed)):
            workloads.add(pod)
        return await asyncio.to_thread(workloads.jobs)

    async def faulty_by_node(self) -> dict[str, bool]:
        """For every node, whether the condition is set."""
        nodes = {}
        async for node in self._client.list(Node, chunk_size=_PAGE):
            conditions = (node.status and node.status.conditions) or ()
            if node.metadata and node.metadata.name:
                nodes[node.metadata.name] = any(each.type == CONDITION and each.status == "True" for each in conditions)
        return nodes

    async def set_condition(self, node: str, reason: ConditionReason, message: str, now: float) -> str | None:
        """Returns the server's refusal, if any, since one node's must not hold up the others."""
        at = datetime.fromtimestamp(int(now), UTC).isoformat()
        condition = {
            "type": CONDITION,
            "status": str(reason == "DrainAdvised"),
            "reason": reason,
            "message": message,
            "lastHeartbeatTime": at,
            "lastTransitionTime": at,
        }
        try:
            # A strategic patch merges conditions by their type, so those of the kubelet stay as they are.
            patch = {"status": {"conditions": [condition]}}
            await self._client.patch(Node.Status, node, patch, patch_type=PatchType.STRATEGIC)
        except ApiError as error:
            return _refusal(error)
        return None


@asynccontextmanager
async def connected(settings: KubernetesSettings) -> AsyncIterator[Kubernetes]:
    """Credentials are read each time, since they are rotated. Any failure is an InputError that holds no secret."""
    client = await asyncio.to_thread(_client, settings)
    try:
        async with client, asyncio.timeout(_TIMEOUT_S):
            yield Kubernetes(client, settings)
    except ApiError as error:
        raise InputError(_refusal(error)) from None
    except TimeoutError:
        raise InputError(f"Kubernetes did not finish answering within {_TIMEOUT_S:g} s") from None
    except httpx2.ConnectError as error:
        raise InputError(f"no connection to {client.config.cluster.server}: {error}") from None
    except ConfigError as error:  # from the kubeconfig's exec plugin
        raise InputError(f"no credentials for Kubernetes: {str(error)[:300]}") from None
    except (httpx2.HTTPError, DecodeError, OSError) as error:  # by its type alone, since its text can quote a header
        raise InputError(f"no answer from Kubernetes: {type(error).__name__}") from None


def _client(settings: KubernetesSettings) -> AsyncClient:
    named = settings.kubeconfig or settings.service_account
    assert named
    if settings.service_account and not os.environ.keys() >= {"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"}:
        raise InputError("service_account is for a collector in a pod; elsewhere, give kubeconfig")
    try:
        config = KubeConfig.from_file(named) if settings.kubeconfig else KubeConfig.from_service_account(named)
        # Without a config the client would look for one, and with trust_env it would follow a proxy's variables.
        return AsyncClient(config.get(settings.context), timeout=httpx2.Timeout(_REQUEST_TIMEOUT_S), trust_env=False)
    except (ConfigError, OSError) as error:
        raise InputError(f"{named}: {error}") from None
    except Exception as error:  # by its type alone, since the text of a YAML error can quote a token
        raise InputError(f"{named} is not a kubeconfig with a cluster and a user: {type(error).__name__}") from None


def _refusal(error: ApiError) -> str:
    return f"Kubernetes answered HTTP {error.status.code}: {(error.status.message or '')[:300]}"

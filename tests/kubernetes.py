"""A real kube-apiserver and etcd on loopback, with RBAC on. No controller or kubelet runs: a test plays their parts."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import trustme
import yaml

from collector.model.alert import rfc3339
from tests.support import ROOT, eventually, free_port, running

needs_kubernetes = pytest.mark.needs("kube-apiserver", "etcd", "helm")
_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_MERGE = {"Content-Type": "application/strategic-merge-patch+json"}


class Kubernetes:
    """`http` is an administrator's client."""

    def __init__(self, folder, port, http):
        self.folder, self.port, self.http = folder, port, http

    def call(self, method, path, body=None):
        reply = self.http.request(method, path, json=body, headers=_MERGE if method == "PATCH" else {})
        assert reply.is_success, reply.text
        return reply.json()

    def install(self, namespace, node_condition):
        """Creates the chart's account and role. Returns a token of that account."""
        values = f"--set=insecure=true,kubernetes.enabled=true,kubernetes.nodeCondition={json.dumps(node_condition)}"
        command = ["helm", "template", "fabricwatch", ROOT / "deploy/helm/fabricwatch", "-n", namespace, values]
        chart = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        paths = {
            "ServiceAccount": f"/api/v1/namespaces/{namespace}/serviceaccounts",
            "ClusterRole": f"{_RBAC}/clusterroles",
            "ClusterRoleBinding": f"{_RBAC}/clusterrolebindings",
        }
        for each in yaml.safe_load_all(chart):
            if each["kind"] in paths:
                self.call("POST", paths[each["kind"]], each)
        token = self.call("POST", f"{paths['ServiceAccount']}/fabricwatch/token", {"spec": {}})["status"]["token"]
        eventually(lambda: self.http.get("/api/v1/pods", headers={"Authorization": f"Bearer {token}"}).is_success)
        return token

    def kubeconfig(self, path, token):
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.folder / "ca.crt")}
        document = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        path.write_text(yaml.safe_dump(document))
        return path

    def start_pod(self, name, node, at, owner=None, labels=None, limits=None):
        """`owner` is a kind, a name and a uid."""
        metadata = {"name": name, "labels": labels}
        if owner:
            reference = dict(zip(("kind", "name", "uid"), owner, strict=True))
            metadata["ownerReferences"] = [reference | {"apiVersion": "v1", "controller": True}]
        limits = {"nvidia.com/gpu": 8} if limits is None else limits
        containers = [{"name": "main", "image": "none", "resources": {"limits": limits}}]
        spec = {"nodeName": node, "containers": containers, "restartPolicy": "Never"}
        self.call("POST", "/api/v1/namespaces/default/pods", {"metadata": metadata, "spec": spec})
        if node:
            self._set_pod_status(name, phase="Running", startTime=rfc3339(at))

    def fail_pod(self, name, at):
        state = {"terminated": {"exitCode": 1, "finishedAt": rfc3339(at)}}
        container = {"name": "main", "image": "none", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        self._set_pod_status(name, phase="Failed", containerStatuses=[container])

    def delete_pod(self, name):
        self.call("DELETE", f"/api/v1/namespaces/default/pods/{name}", {"gracePeriodSeconds": 0})

    def empty(self):
        for pod in self.call("GET", "/api/v1/pods")["items"]:
            self.delete_pod(pod["metadata"]["name"])
        self.call("DELETE", "/api/v1/nodes")

    def _set_pod_status(self, name, **status):
        self.call("PATCH", f"/api/v1/namespaces/default/pods/{name}/status", {"status": status})


@contextmanager
def running_kubernetes(folder):
    authority, token = trustme.CA(), secrets.token_hex(16)
    authority.cert_pem.write_to_path(folder / "ca.crt")
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "server.crt")
    issued.private_key_pem.write_to_path(folder / "server.key")
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    port, store, peers = free_port(), f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    server = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",  # it refuses loopback
        "secure-port": port,
        "tls-cert-file": folder / "server.crt",
        "tls-private-key-file": folder / "server.key",
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": f"https://127.0.0.1:{port}",
        "service-account-key-file": folder / "server.key",
        "service-account-signing-key-file": folder / "server.key",
        "service-cluster-ip-range": "10.0.0.0/24",
        "disable-admission-plugins": "ServiceAccount",  # no controller makes the default account
    }
    with ExitStack() as stack:
        for program, options in (("etcd", etcd), ("kube-apiserver", server)):
            log = stack.enter_context((folder / f"{program}.log").open("w"))
            flags = [f"--{name}={value}" for name, value in options.items()]
            stack.enter_context(running([program, *flags], stdout=log, stderr=log))
        http = httpx.Client(
            base_url=f"https://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=folder / "ca.crt"),
            timeout=60,
            trust_env=False,
        )
        stack.enter_context(http)
        eventually(lambda: all(http.get(path).is_success for path in ("/readyz", "/api/v1/namespaces/default")), 120)
        yield Kubernetes(folder, port, http)

import argparse
import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from collector.api.security import check_exposure
from collector.cli import agent, serve
from collector.service.config import load_config
from sim_agents import cli as sim
from tests.deploy.shipped import DEPLOY, block, output
from tests.support import ROOT

CHART = DEPLOY / "helm/fabricwatch"
MONITORING = ("ServiceMonitor", "PrometheusRule", "ConfigMap")
UNITS = sorted(path.name for path in (DEPLOY / "systemd").glob("*.service"))
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def parsed(arguments):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    commands = parser.add_subparsers()
    for module in (agent, serve, sim):
        module.register(commands)
    return parser.parse_args(arguments)


def loaded(path):
    config = load_config(path)
    check_exposure(config)
    return config


def test_the_example_config_has_credentials_and_what_it_comments_out_is_valid(tmp_path):
    assert not loaded(DEPLOY / "collector.yaml").insecure
    text = re.sub(
        r"^( *)# (?=\s|identities:|gnmi:)", r"\1", (DEPLOY / "collector.yaml").read_text(), flags=re.MULTILINE
    )
    (tmp_path / "whole.yaml").write_text(text)
    whole = loaded(tmp_path / "whole.yaml")
    assert whole.gnmi.targets and whole.grpc.identities


@pytest.mark.parametrize("role", ["shard", "diagnoser"])
def test_a_clusters_example_config_loads(role):
    assert load_config(DEPLOY / f"cluster/{role}.yaml").cluster.role == role


def test_the_image_is_built_from_files_that_it_is_given_and_does_not_run_as_root():
    recipe = (DEPLOY / "Dockerfile").read_text()
    copied = {word for line in re.findall(r"^COPY (?!--from)(.*)", recipe, re.MULTILINE) for word in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert {*project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], project["project"]["readme"]} <= copied
    extras = re.search(r"--constraint constraints.txt '\.\[(.*)\]'", recipe)[1].split(",")
    assert set(extras) <= set(project["project"]["optional-dependencies"])
    assert int(re.findall(r"^USER (\d+)", recipe, re.MULTILINE)[-1]) > 0
    assert parsed(json.loads(re.search(r"^CMD (.*)", recipe, re.MULTILINE)[1])).run is serve.run


@pytest.mark.needs("docker-compose")
def test_compose_wires_five_services_and_publishes_only_on_loopback():
    text = output("docker-compose", "-f", DEPLOY / "compose/compose.yaml", "config", "--format", "json")
    services = json.loads(text)["services"]
    assert set(services) == {"collector", "simulator", "prometheus", "alertmanager", "grafana"}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    mounts = {
        (name, each["target"]): Path(each["source"])
        for name, service in services.items()
        for each in service.get("volumes", ())
        if each["type"] == "bind"
    }
    assert all(path.exists() for path in mounts.values())
    config = loaded(mounts["collector", str(parsed(services["collector"]["command"]).config)])
    assert parsed(services["simulator"]["command"]).collector == [config.grpc.listen.replace("0.0.0.0", "collector")]
    [provider] = yaml.safe_load((ROOT / "grafana/provisioning/dashboards/fabricwatch.yaml").read_text())["providers"]
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (mounts["grafana", provider["options"]["path"]] / home.relative_to(provider["options"]["path"])).is_file()


@pytest.mark.needs("systemd-analyze")
@pytest.mark.parametrize("name", UNITS)
def test_a_unit_is_valid_and_hardened(name, tmp_path):
    text = (DEPLOY / "systemd" / name).read_text()
    parsed(
        shlex.split(re.search(r"^ExecStart=\S+ (.*)", text, re.MULTILINE)[1].replace("$AGENT_FLAGS", "--collector a:1"))
    )
    # The check wants the program to exist.
    (unit := tmp_path / name).write_text(text.replace("/opt/fabricwatch/bin/fabricwatch", sys.executable))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and name not in verified.stderr, verified.stderr
    output("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


@pytest.mark.needs("systemd-analyze")
def test_the_drop_in_for_ber_on_infiniband_adds_one_capability(tmp_path):
    text = (DEPLOY / "systemd/fabricwatch-agent.service").read_text()
    (unit := tmp_path / "agent.service").write_text(text.replace("/opt/fabricwatch/bin/fabricwatch", sys.executable))

    def exposures():
        checks = json.loads(output("systemd-analyze", "security", "--offline=true", "--json=short", unit))
        return {check["name"] for check in checks if check["set"] is False}

    before = exposures()
    (tmp_path / "agent.service.d").mkdir()
    (tmp_path / "agent.service.d/ber.conf").write_text((DEPLOY / "systemd/infiniband-ber.conf").read_text())
    assert "ber.conf" not in subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True).stderr
    assert exposures() - before == {"User=/DynamicUser=", "CapabilityBoundingSet=~CAP_SYS_ADMIN", "PrivateTmp="}


def rendered(tmp_path, values):
    (file := tmp_path / "values.yaml").write_text(values)
    output("helm", "lint", "--strict", CHART, "-f", file)
    text = output("helm", "template", "fabricwatch", CHART, "-n", "monitoring", "-f", file)
    objects = {each["kind"]: each for each in yaml.safe_load_all(text) if each}
    (config := tmp_path / "collector.yaml").write_text(objects["Secret"]["stringData"]["collector.yaml"])
    return objects, loaded(config)


def pod_of(workload):
    template = workload["spec"]["template"]
    assert workload["spec"]["selector"]["matchLabels"] == template["metadata"]["labels"]
    pod, [container] = template["spec"], template["spec"]["containers"]
    volumes = [each["name"] for each in pod.get("volumes", ())]
    volumes += [each["metadata"]["name"] for each in workload["spec"].get("volumeClaimTemplates", ())]
    mounts = {each["name"]: Path(each["mountPath"]) for each in container.get("volumeMounts", ())}
    assert sorted(mounts) == sorted(volumes)
    assert container["image"].endswith(f":{VERSION}")
    return pod, container, parsed(container["args"]), set(mounts.values())


@pytest.mark.needs("helm")
def test_the_manuals_chart_values_give_a_secured_collector_agents_and_a_scrape(tmp_path):
    objects, config = rendered(tmp_path, block("tlsSecret:"))
    assert set(objects) == {"Secret", "Service", "StatefulSet", "DaemonSet", *MONITORING}
    assert not config.kubernetes.is_on
    assert all(
        pod_of(objects[kind])[0]["automountServiceAccountToken"] is False for kind in ("StatefulSet", "DaemonSet")
    )
    assert not config.insecure and config.notify.alertmanagers

    pod, container, flags, mounts = pod_of(objects["StatefulSet"])
    files = [
        flags.config,
        *config.topology,
        config.grpc.tls.client_ca,
        config.http.tls.key,
        config.http.read_token_file,
    ]
    assert config.topology and {config.data_dir, *(file.parent for file in files)} <= mounts
    assert pod["securityContext"]["runAsNonRoot"] and container["readinessProbe"]["httpGet"]["scheme"] == "HTTPS"
    service = objects["Service"]
    assert service["spec"]["selector"] == objects["StatefulSet"]["spec"]["selector"]["matchLabels"]

    pod, _, flags, mounts = pod_of(objects["DaemonSet"])
    assert pod["hostNetwork"] and pod["securityContext"]["runAsNonRoot"] and {flags.tls_key.parent} == mounts
    assert flags.collector == [f"{service['metadata']['name']}.monitoring.svc:9471"]

    monitor = objects["ServiceMonitor"]["spec"]
    [endpoint] = monitor["endpoints"]
    assert monitor["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert endpoint["port"] in [port["name"] for port in service["spec"]["ports"]]
    assert endpoint["tlsConfig"]["serverName"] == "fabricwatch.monitoring.svc"


@pytest.mark.needs("helm")
def test_the_chart_has_no_credentials_only_when_told(tmp_path):
    refused = subprocess.run(["helm", "template", "fabricwatch", CHART], capture_output=True, text=True)
    assert refused.returncode and "or insecure=true for a trial" in refused.stderr
    objects, config = rendered(tmp_path, "insecure: true")
    assert config.insecure and not config.grpc.tls and "ServiceMonitor" not in objects
    assert all(pod_of(objects[kind])[2].run for kind in ("StatefulSet", "DaemonSet"))


@pytest.mark.needs("helm")
def test_the_charts_options_add_to_the_config_without_undoing_its_credentials(tmp_path):
    values = {
        "collector": {"tlsSecret": "a", "tokenSecret": "b", "extraSecrets": ["switches"]},
        "agent": {"tlsSecret": "c", "readModules": True, "runtimeClassName": "nvidia", "extraArgs": ["--interval=5"]},
    }
    values["collector"]["config"] = {"grpc": {"identities": {"agents": ["gpu*"]}}, "limits": {"ports": 2_000_000}}
    objects, config = rendered(tmp_path, json.dumps(values))
    assert config.grpc.identities == {"agents": ("gpu*",)} and config.grpc.tls.client_ca
    assert config.limits.ports == 2_000_000
    assert Path("/etc/fabricwatch/secrets/switches") in pod_of(objects["StatefulSet"])[3]
    pod, container, flags, _ = pod_of(objects["DaemonSet"])
    assert (pod["securityContext"]["runAsUser"], container["securityContext"]["capabilities"]["add"]) == (
        0,
        ["NET_ADMIN"],
    )
    assert flags.interval == 5


@pytest.mark.needs("helm")
@pytest.mark.parametrize("insecure", [True, False])
def test_the_chart_gives_mstlink_what_it_needs_and_no_privileged_pod(tmp_path, insecure):
    values = {"insecure": insecure, "agent": {"tlsSecret": "c", "readInfiniBandBer": True}}
    values["collector"] = {} if insecure else {"tlsSecret": "a", "tokenSecret": "b"}
    pod, container, _, mounts = pod_of(rendered(tmp_path, json.dumps(values))[0]["DaemonSet"])
    context = container["securityContext"]
    assert (pod["securityContext"]["runAsUser"], context["capabilities"]["add"]) == (0, ["SYS_ADMIN"])
    assert "privileged" not in context and context["readOnlyRootFilesystem"]
    assert {Path("/sys/devices"), Path("/tmp/mstflint_lockfiles")} <= mounts


@pytest.mark.needs("helm")
@pytest.mark.parametrize("wanted", [False, True])
def test_the_agents_pod_is_privileged_only_for_the_kernels_log(tmp_path, wanted):
    values = {"insecure": True, "agent": {"readKernelLog": wanted}}
    pod, container, *_ = pod_of(rendered(tmp_path, json.dumps(values))[0]["DaemonSet"])
    context = container["securityContext"]
    assert context.get("privileged", False) is context["allowPrivilegeEscalation"] is wanted
    assert pod["securityContext"]["runAsNonRoot"] is not wanted


@pytest.mark.needs("helm")
@pytest.mark.parametrize("condition", [False, True])
def test_the_chart_gives_an_account_only_to_the_collector_and_writing_only_for_the_condition(tmp_path, condition):
    values = {"insecure": True, "kubernetes": {"enabled": True, "nodeCondition": condition}}
    objects, config = rendered(tmp_path, json.dumps(values))
    assert config.kubernetes.service_account and config.kubernetes.node_condition is condition
    granted = {(*rule["resources"], *rule["verbs"]) for rule in objects["ClusterRole"]["rules"]}
    assert granted == {("pods", "list")} | ({("nodes", "list"), ("nodes/status", "patch")} if condition else set())
    collector, agents = pod_of(objects["StatefulSet"])[0], pod_of(objects["DaemonSet"])[0]
    assert collector["serviceAccountName"] == objects["ClusterRoleBinding"]["subjects"][0]["name"]
    assert collector["automountServiceAccountToken"] is True and agents["automountServiceAccountToken"] is False


@pytest.mark.needs("helm")
def test_a_packaged_chart_holds_the_repositorys_rules_and_dashboards(tmp_path):
    output("helm", "package", CHART, "--destination", tmp_path)
    values = "--set=insecure=true,prometheusRule.enabled=true,dashboards.enabled=true"
    objects = list(yaml.safe_load_all(output("helm", "template", "fabricwatch", *tmp_path.glob("*.tgz"), values)))
    [rule] = [each for each in objects if each["kind"] == "PrometheusRule"]
    assert rule["spec"] == yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())
    maps = [each for each in objects if each["kind"] == "ConfigMap"]
    assert {each["metadata"]["labels"]["grafana_dashboard"] for each in maps} == {"1"}
    shipped = {name: json.loads(text) for each in maps for name, text in each["data"].items()}
    assert shipped == {path.name: json.loads(path.read_text()) for path in (ROOT / "grafana/dashboards").iterdir()}

"""What a checkout offers to other programs, as {part: {subject: facts}}.

Run as a script, this writes the files in released/. It uses only names that the released commit has too, so that
PYTHONPATH decides which checkout is described: see docs/compatibility.md.

In a fact, `name/type` gives a field's JSON type, `name=word` one of its choices, and `[name]` says it may be left out.
"""

import argparse
import inspect
import io
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path

import httpx
import yaml
from google.protobuf import descriptor_pb2
from prometheus_client.parser import text_string_to_metric_families

from collector.cli.main import build_parser
from collector.engine import Engine
from collector.model.catalogue import CATALOGUE
from collector.wire import telemetry_pb2
from sim_agents.live import LiveFabric
from sim_agents.simulation import Simulation
from tests.harness import Collector, Config
from tests.support import FABRICWATCH, ROOT, eventually, free_port, running
from tests.webhook import Webhook

RELEASED = Path(__file__).with_name("released")
FORMATS = Path(__file__).with_name("formats")
UNPROMISED_REPLIES = {"/api/v1/map"}
PAGES = ("/", "/docs", "/openapi.json", "/runbooks", "/runbooks/bad_link")


def commands(parser, name="fabricwatch"):
    """Flags in brackets may be left out. `=` marks one that takes a value, and `#1` is the first argument."""
    surface, position = {name: set()}, 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, child in action.choices.items():
                surface |= commands(child, f"{name} {command}")
            continue
        position += not action.option_strings
        for flag in action.option_strings or [f"#{position}"]:
            surface[name].add(flag + "=" * (bool(action.option_strings) and action.nargs != 0))
            surface[name].update(f"{flag}={choice}" for choice in action.choices or ())
            if not action.required:
                surface[name].add(f"[{flag}]")
            if action.nargs in ("+", "*") or isinstance(action, argparse._AppendAction):
                surface[name].add(f"{flag}...")
    return surface


def _alternatives(schema, document):
    """The plain schemas that a reference or a union stands for."""
    if "$ref" in schema:
        target = document
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        yield from _alternatives(target, document)
    elif "anyOf" in schema:
        for each in schema["anyOf"]:
            yield from _alternatives(each, document)
    elif schema.get("type") != "null":
        yield schema


def _field_facts(name, schema, document, optional):
    facts = {f"[{name}]"} if optional else set()
    for each in _alternatives(schema, document):
        facts.add(f"{name}/{each.get('type', 'any')}")
        facts.update(f"{name}={value}" for value in each.get("enum", [each["const"]] if "const" in each else []))
    return facts


def _describe_schema(surface, subject, schema, document, *, is_input):
    for each in _alternatives(schema, document):
        if "items" in each:
            _describe_schema(surface, f"{subject}[]", each["items"], document, is_input=is_input)
        if isinstance(each.get("additionalProperties"), dict):
            _describe_schema(surface, f"{subject}.*", each["additionalProperties"], document, is_input=is_input)
        for name, field in each.get("properties", {}).items():
            surface[subject] |= _field_facts(name, field, document, is_input and name not in each.get("required", ()))
            _describe_schema(surface, f"{subject}.{name}", field, document, is_input=is_input)


def routes(collector):
    """Parameters, statuses, and the JSON fields of bodies and replies. A name in brackets may be left out."""
    document, surface = collector.http.get("/openapi.json").json(), defaultdict(set)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {re.sub(r'{[^}]*}', '*', path)}"
            surface[route].update(status for status in operation["responses"] if status.startswith("2"))
            for each in operation.get("parameters", ()):
                if each["in"] == "query":
                    surface[route] |= _field_facts(each["name"], each["schema"], document, not each["required"])
            replies = {} if path in UNPROMISED_REPLIES else operation["responses"]
            messages = [("reply", each) for status, each in replies.items() if status.startswith("2")]
            for name, message in [*messages, ("body", operation.get("requestBody", {}))]:
                schema = message.get("content", {}).get("application/json", {}).get("schema", {})
                _describe_schema(surface, f"{route} {name}", schema, document, is_input=name == "body")
    return surface | {f"GET {page}": {str(collector.http.get(page).status_code)} for page in PAGES}


def config():
    """Keys with their types and choices. A key in brackets may be left out."""
    surface, document = defaultdict(set), Config.model_json_schema()
    _describe_schema(surface, "config", document, document, is_input=True)
    for kind, settings in Config(detectors={}).detectors.items():
        document = type(settings).model_json_schema()
        _describe_schema(surface, f"config.detectors.{kind}", document, document, is_input=True)
    return surface


def names():
    surface = defaultdict(set, {"alert kinds": set(Config(detectors={}).detectors)})
    for entry in CATALOGUE.values():
        surface[f"{entry.nature.value} in {entry.unit or 'no unit'}"].add(entry.name)
    return surface


def wire():
    file = descriptor_pb2.FileDescriptorProto.FromString(telemetry_pb2.DESCRIPTOR.serialized_pb)
    surface = {}

    def describe(prefix, messages, enums):
        for enum in enums:
            surface[f"{prefix}.{enum.name}"] = {f"{value.name} = {value.number}" for value in enum.value}
        for message in messages:
            name = f"{prefix}.{message.name}"
            surface[name] = set(map(_wire_field, message.field))
            describe(name, message.nested_type, message.enum_type)

    describe(file.package, file.message_type, file.enum_type)
    for service in file.service:
        surface[f"{file.package}.{service.name}"] = {
            f"{each.name}({'stream ' * each.client_streaming}{each.input_type}) "
            f"returns ({'stream ' * each.server_streaming}{each.output_type})"
            for each in service.method
        }
    return surface


def _wire_field(field):
    kind = field.type_name or field.Type.Name(field.type).removeprefix("TYPE_").lower()
    return f"{'repeated ' * (field.label == field.LABEL_REPEATED)}{kind} {field.name} = {field.number}"


def python():
    """Each parameter's name, its position if it has one, and in brackets if it may be left out."""
    surface = {}
    for offered in (Engine, Simulation, LiveFabric):
        for name, method in inspect.getmembers(offered, inspect.isfunction):
            if name.startswith("_") and name != "__init__":
                continue
            facts = surface[f"{offered.__name__}.{name}"] = set()
            for position, each in enumerate(list(inspect.signature(method).parameters.values())[1:], 1):
                facts.add(each.name)
                if each.kind is not each.KEYWORD_ONLY:
                    facts.add(f"#{position} {each.name}")
                if each.default is not each.empty:
                    facts.add(f"[{each.name}]")
    return surface


def metrics(folder):
    """The tests of /metrics hold families.txt equal to a single collector's scrape."""
    rows = map(str.split, (ROOT / "tests/api/metrics/families.txt").read_text().splitlines())
    surface = {name: {f"is a {kind}", *labels} for name, kind, *labels in rows}
    for role in ("shard", "diagnoser"):
        for family in text_string_to_metric_families(_scrape_cluster_member(role, folder)):
            labels = {label for sample in family.samples for label in sample.labels}
            name = family.name + "_total" * (family.type == "counter")
            surface.setdefault(name, {f"is a {family.type}", *labels})
    return surface


def _scrape_cluster_member(role, folder):
    """It serves its metrics without a broker."""
    address, file = f"127.0.0.1:{free_port()}", folder / f"{role}.yaml"
    file.write_text(f"cluster: {{role: {role}, name: a, servers: 'nats://127.0.0.1:{free_port()}'}}")
    flags = ["--config", file, "--data-dir", folder / role, "--http", address, "--grpc", "127.0.0.1:0"]
    with running([*FABRICWATCH, "serve", *flags], cwd=ROOT, stderr=subprocess.DEVNULL):
        return eventually(lambda: httpx.get(f"http://{address}/metrics", trust_env=False).raise_for_status().text)


def _describe_json(surface, subject, document):
    if isinstance(document, list):
        for each in document:
            _describe_json(surface, f"{subject}[]", each)
    elif isinstance(document, dict):
        for name, value in document.items():
            surface[subject].add(name)
            _describe_json(surface, f"{subject}.{name}", value)


def outputs(collector, folder):
    """The fields that each command prints with --json, and its exit status."""
    saved = folder / "eth2.txt"
    saved.write_text("NIC statistics:\n     rx_bytes_phy: 8731502\n     rx_crc_errors_phy: 12\n")
    address = ["--http", collector.url]
    runs = [
        ("analyze", [FORMATS / "recording.parquet", "--topology", FORMATS / "links.csv"]),
        ("inspect", [saved]),
        ("topology show", [FORMATS / "links.csv"]),
        ("topology plan", ["--design", "rail", "--gpus", 512]),
        ("alerts", address),
        ("report", address),
        *(("check", [node, *address]) for node in ("gpu001", "gpu007", "stranger")),
    ]
    surface = defaultdict(set)
    for command, words in runs:
        arguments = build_parser().parse_args([*command.split(), *map(str, words), "--json"])
        with redirect_stdout(io.StringIO()) as printed:
            status = arguments.run(arguments) or 0
        document = json.loads(printed.getvalue())
        surface[f"{command} exits"].add(f"{status} if {document['status']}" if command == "check" else str(status))
        _describe_json(surface, f"{command} json", document)
    return surface


def notifications(webhook, alertmanager):
    surface = defaultdict(set)
    for body in webhook.received:
        _describe_json(surface, "webhook", body)
        surface["webhook"] |= {f"event={body['event']}", f"version={body['version']}"}
    for body in alertmanager.received:
        _describe_json(surface, "alertmanager", body)
        for labels in (each["labels"] for each in body):
            surface["alertmanager[].labels"].add(f"alertname={labels['alertname'].replace(labels['kind'], 'KIND')}")
    return surface


def _cause_trouble(collector):
    """Alerts that fire, touch a job, are superseded and are silenced, so that every optional field is sent."""

    def wait_for_delivery():
        eventually(lambda: re.search(r"^fabricwatch_outbox_notices 0", collector.http.get("/metrics").text, re.M))

    simulation = collector.simulate(workload="moe")
    collector.http.put("/api/v1/jobs", json={"jobs": [{"id": "train", "nodes": "gpu[001-008]"}]}).raise_for_status()
    simulation.inject("dirty_connector", "leaf01", "swp9")
    simulation.inject("stuck_nic", "gpu007", "mlx5_2", after_s=100)
    simulation.inject("link_down", "leaf02", "swp10", after_s=20, for_s=60)
    simulation.inject("link_flapping", "leaf02", "swp10", after_s=90, severity=1)
    for _ in range(3):
        collector.play(simulation, 80)
        wait_for_delivery()
    collector.http.post("/api/v1/silences", json={"kind": "bad_link", "duration": "1h"}).raise_for_status()
    collector.play(simulation, 20)
    wait_for_delivery()


def describe(folder):
    with Webhook() as webhook, Webhook() as alertmanager:
        notify = {"webhooks": [{"url": webhook.url}], "alertmanagers": [{"url": alertmanager.url}]}
        with Collector(folder / "single", {"notify": notify}) as collector:
            _cause_trouble(collector)
            served = {"routes": routes(collector), "outputs": outputs(collector, folder)}
    return served | {
        "notifications": notifications(webhook, alertmanager),
        "commands": commands(build_parser()),
        "config": config(),
        "metrics": metrics(folder),
        "names": names(),
        "python": python(),
        "wire": wire(),
    }


def read_pins(part):
    return yaml.safe_load((RELEASED / f"{part}.yaml").read_text())


def lost(pinned, offered):
    """What was promised and is no longer offered."""
    gone = [subject for subject in pinned if subject not in offered]
    kept = [subject for subject in pinned if subject in offered]
    return gone + [f"{subject}: {fact}" for subject in kept for fact in pinned[subject] if fact not in offered[subject]]


def _by_name(fact):
    return fact.lstrip("["), fact


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part, surface in describe(Path(scratch)).items():
            listed = {subject: sorted(facts, key=_by_name) for subject, facts in surface.items()}
            flow_style = False if part == "wire" else None
            (RELEASED / f"{part}.yaml").write_text(yaml.safe_dump(listed, default_flow_style=flow_style, width=100))

"""`fabricwatch inspect`, in process."""

from collector.answers.inspect.inspection import inspect
from collector.answers.inspect.verdicts import examine_ports
from collector.answers.inspect.wording import reply_as_json
from collector.engine.detectors.registry import build_detectors
from collector.model.errors import InputError
from collector.sources.saved.devices import SavedDevices
from collector.sources.saved.outputs import read_session
from collector.sources.saved.paths import read_paths

NOW = 1_800_000_000.0


def inspect_paths(*paths, **options):
    """The JSON reply. The options are `topology`, `detectors` and `ignore`."""
    return reply_as_json(inspect(read_paths(paths), NOW, **options))


def save(folder, files):
    """Returns the files and folders at the top, as `*` would."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
    return [folder / name for name in dict.fromkeys(name.partition("/")[0] for name in files)]


def inspect_files(folder, files, **options):
    """`files` are contents by path, such as `gpu01/ibstat.txt`."""
    return inspect_paths(*save(folder, files), **options)


def faults_in(reply):
    return [(each["kind"], each["cause"], each["device"], each["port"]) for each in reply["faults"]]


def verdicts_in(reply):
    return {f"{each['device']} {each['port']}": each["verdict"] for each in reply["ports"]}


def read_path(path):
    return read_paths([path]).readings


def read_output(text, default_device):
    """The ports in a text, without a file."""
    devices = SavedDevices()
    for output in read_session(text):
        devices.add(output, output.run.host or default_device)
    if not (readings := devices.fleet().readings):
        raise InputError("found no port in it")
    return readings


def judge(readings):
    """Each port by its own readings."""
    return examine_ports(readings, build_detectors().values())[0]

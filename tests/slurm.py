"""A real Slurm with accounting. slurmdbd listens on every address, so all of it runs in a network namespace of its own,
which has only loopback."""

import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.sources.hosts.probes.namespaces import Lab, end
from tests.support import eventually

NODES = ("gpu01", "gpu02", "gpu03")
_COMMANDS = ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue")
_DAEMONS = ("munged", "mariadbd", "slurmdbd", "slurmctld", "slurmd")
needs_slurm = pytest.mark.needs("ip", "unshare", *_COMMANDS, *_DAEMONS)

_SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmdParameters=config_overrides
PlugStackConfig=/dev/null
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=bf_interval=1,sched_interval=1,sched_min_interval=0,batch_sched_delay=0
ReturnToService=1
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStoragePass={folder}/munge.socket
NodeName=gpu[01-03] NodeHostname=localhost Port=[17001-17003] CPUs=8
PartitionName=gpus Nodes=ALL Default=YES
PartitionName=also Nodes=ALL
"""
_SLURMDBD_CONF = """\
DbdHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


class Slurm:
    """`bin` holds Slurm's commands, each of which enters the namespace."""

    def __init__(self, lab, folder):
        self._lab, self.folder, self.bin = lab, folder, folder / "bin"
        self._daemons = {}
        machine = lab.add("slurm")
        machine.ip("address add 127.0.0.2/8 dev lo")  # with 127.0.0.1 alone, getaddrinfo takes IPv4 to be off
        self.inside = ["ip", "netns", "exec", machine.namespace, "env", f"SLURM_CONF={folder}/slurm.conf"]
        (folder / "slurm.conf").write_text(_SLURM_CONF.format(folder=folder))
        (folder / "slurmdbd.conf").write_text(_SLURMDBD_CONF.format(folder=folder))
        (folder / "slurmdbd.conf").chmod(0o600)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # which is left idle; v2 asks systemd for one
        (folder / "munge.key").write_bytes(os.urandom(128))
        self.bin.mkdir()
        for name in _COMMANDS:
            (self.bin / name).write_text(f'#!/bin/sh\nexec {shlex.join([*self.inside, shutil.which(name)])} "$@"\n')
            (self.bin / name).chmod(0o755)

    def start(self):
        files = [f"--{name}-file={self.folder}/munge.{name}" for name in ("key", "pid", "seed")]
        self._start("munged", "munged", "--foreground", "--force", f"--socket={self.folder}/munge.socket", *files)
        self._start_database()
        self._start("slurmdbd", "slurmdbd", "-D")
        self._wait_for("slurmdbd", " started")
        self._start("slurmctld", "slurmctld", "-D")
        self._wait_for("slurmctld", "Running as primary controller")
        for node in NODES:
            self._start(node, "slurmd", "-D", "-N", node)
        for node in NODES:
            self._wait_for(node, "slurmd started")
        eventually(lambda: self.run("sinfo", "--noheader", "--format=%T").split() == ["idle"])

    def run(self, command, *arguments):
        done = subprocess.run(
            [self.bin / command, *arguments], cwd=self.folder, capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def submit(self, *arguments, script="sleep 200"):
        (self.folder / "job.sh").write_text(f"#!/bin/sh\n{script}\n")
        return self.run("sbatch", "--parsable", "--output=/dev/null", *arguments, "job.sh").strip()

    def cancel_all(self):
        """A job's processes are in no daemon's group, and would outlive the test."""
        self.run("scancel", "--user=root")
        eventually(lambda: not self.run("squeue", "--noheader"))

    def _start_database(self):
        (data := self.folder / "database").mkdir()
        # With no grant tables it needs no system tables, which take seconds to make.
        options = ["--no-defaults", "--user=root", "--skip-grant-tables", "--bind-address=127.0.0.1"]
        options += [f"--datadir={data}", f"--socket={self.folder}/mariadb.socket", f"--tmpdir={self.folder}"]
        options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--innodb-use-native-aio=0"]
        options += ["--innodb-file-per-table=0", "--debug-no-sync"]
        self._start("mariadbd", "mariadbd", *options)
        self._wait_for("mariadbd", "ready for connections")

    def _start(self, name, *command):
        # Slurm's daemons run only on the host that their config names. The timeout is for a test that is killed.
        named = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]
        whole = [*self.inside, *named, "timeout", "--signal=KILL", "400", *command]
        with (self.folder / f"{name}.log").open("w") as log:
            self._daemons[name] = subprocess.Popen(whole, stdout=log, stderr=log, start_new_session=True)
        self._lab.callback(end, self._daemons[name])

    def _wait_for(self, name, text):
        log = self.folder / f"{name}.log"
        eventually(lambda: text in log.read_text() or self._daemons[name].poll() is not None)
        assert text in log.read_text(), log.read_text()


@contextmanager
def running_slurm(folder):
    with Lab(folder) as lab:
        slurm = Slurm(lab, folder)
        slurm.start()
        lab.callback(slurm.cancel_all)
        yield slurm

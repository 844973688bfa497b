"""What a job prints, in the words of several NCCL versions and behind several launchers' prefixes."""

import random
from datetime import UTC, datetime

from collector.answers.job_log.answer import judge_logs
from collector.model.errors import InputError
from collector.sources.jobs.logs.files import LogFile

START = datetime(2026, 5, 4, 10, tzinfo=UTC).timestamp()
COMPLETIONS = {
    "2.12": "NET/IB : Got completion from peer {peer}<4011> with error {status}, opcode 0, len 0, vendor err 129",
    "2.18": "NET/IB : Got completion from peer {peer}<4011> with error {status}, opcode 0, len 0, vendor err 129 (Recv)"
    " localGid {local} remoteGid {remote}",
    "2.20": "NET/IB : Got completion from peer {peer}<4011> with status={status} opcode=0 len=0 vendor err 129 (Send)"
    " localGid {local} remoteGids{remote}",
    "2.26": "NET/IB: Got completion from peer {peer}<4011> with status={status} opcode=0 len=0 vendor err 129 (Send)"
    " hca {adapter}",
    "2.29": "NET/IB: Got completion from peer {peer}<4011> with status=IBV_WC_SOME_ERR({status})"
    " opcode=IBV_WC_SEND(0) vendor_err=129 localGid {local} remoteGids{remote} hca {adapter}",
}
LAUNCHERS = {
    "torchrun": "{torch}{text}",
    "tee": "[default{gpu}]:{torch}{text}",
    "srun": "{rank:3}: {text}",
    "srun and torchrun": "{node}: {torch}{text}",
    "mpirun": "[1,{rank}]<stderr>:{text}",
    "ray": "\x1b[36m(RayTrainWorker pid={pid}, ip={address})\x1b[0m {text}",
    "kubectl": "[pod/{host}/trainer] {torch}{text}",
    "deepspeed": "{host}: {torch}{text}",
}


class JobOutput:
    """Each method prints for one rank, at the time `now`."""

    def __init__(self, hosts=("n1", "n2", "n3", "n4"), version="2.26", launcher="torchrun", gpus=2, now=START):
        self.hosts, self.version, self.launcher, self.gpus, self.now = list(hosts), version, launcher, gpus, now
        self.ranks = range(len(self.hosts) * gpus)
        self.lines = []

    def wait(self, seconds):
        self.now += seconds
        return self

    def clock(self, layout="%Y-%m-%d %H:%M:%S"):
        return datetime.fromtimestamp(self.now, UTC).strftime(layout)

    def who(self, rank):
        node, gpu = divmod(rank, self.gpus)
        address = f"10.{node // 250}.0.{node % 250 + 1}"
        return {"rank": rank, "node": node, "gpu": gpu, "host": self.hosts[node], "address": address} | {
            "pid": 7000 + gpu,  # the same on each host, as in containers
            "adapter": f"mlx5_{gpu}",
            "gid": f"fd00::{node + 1:x}:{gpu}",
        }

    def say(self, rank, *texts, torch=True):
        for text in texts:
            prefix = f"[rank{rank}]: " * torch
            self.lines.append((rank, LAUNCHERS[self.launcher].format(**self.who(rank), torch=prefix, text=text)))
        return self

    def info(self, rank, text):
        return self.say(rank, "{host}:{pid}:90 [{gpu}] NCCL INFO ".format(**self.who(rank)) + text, torch=False)

    def warn(self, rank, text):
        header = "{host}:{pid}:91 [{gpu}] transport/net_ib.cc:77 NCCL WARN ".format(**self.who(rank))
        return self.say(rank, f"[{self.clock()}] " * (self.version >= "2.26") + header + text, torch=False)

    def start(self, adapters=lambda host: (0, 1, 2, 3), route=lambda host: "IB/0/GDRDMA"):
        for rank in self.ranks:
            me = self.who(rank)
            listed = " ".join(f"[{at}]mlx5_{number}:1/IB" for at, number in enumerate(adapters(me["host"])))
            self.info(rank, f"Bootstrap : Using eth0:{me['address']}<0>")
            if listed:
                self.info(rank, f"NET/IB : Using {listed} [RO]; OOB eth0:{me['address']}<0>")
            else:
                self.info(rank, "NET/IB : No device found.")
            self.info(rank, f"Using network {'IB' if listed else 'Socket'}")
            self.info(rank, f"comm 0x5a rank {rank} nranks {len(self.ranks)} cudaDev 0 busId 1b000 - Init COMPLETE")
            self.info(rank, f"comm 0x5b rank {me['gpu']} nranks {self.gpus} cudaDev 0 busId 1b000 - Init COMPLETE")
            if len(self.hosts) > 1 and listed:
                self.info(rank, f"Channel 00/0 : {rank}[0] -> 0[0] [send] via NET/{route(me['host'])}")
        return self.train()

    def train(self, seconds=60):
        for step in range(3):
            self.wait(seconds / 3).say(0, f"{self.clock()} step {step} loss 2.5", torch=False)
        return self

    def torch(self, rank, text):
        return self.say(rank, f"[E{self.clock('%-m%d %H:%M:%S')}.123456789 ProcessGroupNCCL.cpp:616] {text}")

    def completion(self, rank, peer, status=12):
        me, other = self.who(rank), self.who(peer)
        ends = {"peer": other["address"], "local": me["gid"], "remote": other["gid"], "adapter": me["adapter"]}
        text = COMPLETIONS[self.version].format(status=status, **ends)
        self.warn(rank, text).torch(
            rank, "watchdog thread terminated with exception: NCCL error: remote process exited"
        )
        return self.say(rank, "ncclRemoteError: A call failed possibly due to a network error", text, torch=False)

    def unanswered(self, silent):
        """The ranks of its rail run out of retries."""
        for rank in self.ranks:
            if rank != silent and rank % self.gpus == silent % self.gpus:
                self.completion(rank, silent)
        return self

    def port_error(self, rank):
        return self.warn(rank, f"NET/IB : {self.who(rank)['adapter']}:1 Got async event : port error")

    def raises(self, rank, text):
        return self.say(rank, "Traceback (most recent call last):", '  File "train.py", line 9, in main', text)

    def timeouts(self, ranks=None, but=(), operation="ALLREDUCE", elements=1024, group=0, first=0):
        for rank in self.ranks if ranks is None else ranks:
            if rank not in but:
                work = f"SeqNum=77, OpType={operation}, NumelIn={elements}, NumelOut=8, Timeout(ms)=600000"
                self.torch(
                    rank, f"[Rank {rank - first}] Watchdog caught collective operation timeout: WorkNCCL({work})"
                )
                where = f"[PG ID {min(group, 1)} PG GUID {group}(pg) Rank {rank - first}]"
                self.torch(rank, f"{where} at work: 77, last enqueued NCCL work: 78, last completed NCCL work: 76.")
        return self

    def text(self):
        return "".join(f"{line}\n" for _, line in self.lines)

    def files(self, layout="one file"):
        by_rank = {}
        for rank, line in self.lines:
            by_rank.setdefault(rank, []).append(f"{line}\n")
        if layout == "a file for each rank":
            return {f"{rank}.log": "".join(lines) for rank, lines in sorted(by_rank.items(), reverse=True)}
        if layout == "joined":
            return {"job.out": "".join(line for _, lines in sorted(by_rank.items()) for line in lines)}
        if layout == "shuffled":  # each rank's own lines stay in order
            turns = [rank for rank, _ in self.lines]
            random.Random(len(turns)).shuffle(turns)
            return {"job.out": "".join(by_rank[rank].pop(0) for rank in turns)}
        return {"job.out": self.text()}


def no_collector(*_):
    raise InputError("there is no collector")


def judge(logs, ask=no_collector, now=START + 86_400):
    """`logs` are a job's output, a text, or texts by their files' names."""
    logs = logs.files() if isinstance(logs, JobOutput) else logs if isinstance(logs, dict) else {"job.out": logs}
    files = [LogFile(name, [text if isinstance(text, bytes) else text.encode()]) for name, text in logs.items()]
    return judge_logs(files, ask, now, UTC)


def gist(answer):
    return answer["verdict"], answer["cause"], (answer["suspects"] or [{}])[0].get("device")

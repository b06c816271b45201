"""A real one-node SLURM on 127.0.0.1 with a stand-in GPU. Needs root and Debian's packages."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

# Job steps lose SLURM_CONF, so the files must lie in the default place.
ETC = Path("/etc/slurm")
CONF = """\
ClusterName=swintcn
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MinJobAge=100000
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs={cores} RealMemory=16000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""


@contextmanager
def one_node_slurm(folder):
    for program in "munged", "slurmctld", "slurmd", "sbatch":
        assert shutil.which(program), "install slurmctld, slurmd, slurm-client and munge"
    assert not (ETC / "slurm.conf").exists(), "this machine has a SLURM of its own; left untouched"
    host = socket.gethostname().split(".")[0]
    assert socket.gethostbyname(host).startswith("127."), "the daemons bind to the host name"
    files = {
        ETC / "slurm.conf": CONF.format(host=host, folder=folder, cores=os.cpu_count()),
        ETC / "gres.conf": "Name=gpu File=/dev/zero\n",
    }
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    munge = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    daemons = [
        ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *munge],
        ["slurmctld", "-D"],
        ["slurmd", "-D"],
    ]
    with ExitStack() as stack:
        for path, text in files.items():
            path.write_text(text)
            stack.callback(path.unlink)
        log = stack.enter_context(open(folder / "daemons.log", "w"))
        for command in daemons:
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
            time.sleep(1)
        stack.callback(subprocess.run, ["scancel", "--partition=main"])
        deadline = time.monotonic() + 60
        while "idle" not in subprocess.getoutput("sinfo --noheader --format=%t"):
            assert time.monotonic() < deadline, (folder / "daemons.log").read_text()
            time.sleep(1)
        yield

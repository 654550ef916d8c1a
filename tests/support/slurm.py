"""A real Slurm of one node, on loopback."""

import getpass
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.world import wait_for


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def one_node(folder):
    """Yields the variables that point Slurm's commands at it."""
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True)
    (folder / "key").touch(0o600)
    (folder / "key").write_bytes(os.urandom(1024))
    lines = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": _free_port(),
        "SlurmdPort": _free_port(),
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthInfo": f"socket={folder}/socket",
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "SlurmdParameters": "config_overrides",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000",
        "PartitionName": "test Nodes=ALL Default=YES State=UP",
    }
    (folder / "slurm.conf").write_text("".join(f"{key}={value}\n" for key, value in lines.items()))
    variables = {"SLURM_CONF": str(folder / "slurm.conf")}
    env = os.environ | variables
    files = {"key-file": "key", "socket": "socket", "pid-file": "munge.pid", "seed-file": "seed"}
    with ExitStack() as running, (folder / "log").open("w") as log:

        def start(*command):
            process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
            running.enter_context(process)
            running.callback(process.terminate)

        start("munged", "-F", "-f", *(f"--{flag}={folder / name}" for flag, name in files.items()))
        wait_for((folder / "socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_for(lambda: b"idle" in subprocess.run(["sinfo"], env=env, capture_output=True).stdout)
        yield variables

"""Run deploy/slurm.py on a one-node Slurm of its own, and compare the labels with threads'.

    python -m tests.execution.real_slurm

It needs Debian's slurmctld, slurmd, slurm-client and munge. The daemons keep everything in a
temporary directory, listen on loopback, and end with the check.
"""

import getpass
import ipaddress
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from numpy.testing import assert_array_equal

from tests.execution import support

RECIPE = Path(__file__).parents[2] / "deploy" / "slurm.py"

SETTINGS = """\
ClusterName=check
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_command(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def wait_for(description, condition):
    deadline = time.monotonic() + 90
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"Timed out waiting for {description}.")
        time.sleep(0.5)


@contextmanager
def start_slurm(directory):
    host = socket.gethostname().partition(".")[0]
    # Slurm's daemons listen either everywhere or at the address of the host's name.
    if socket.gethostbyname(socket.gethostname()) != "127.0.0.1":
        sys.exit(f"For Slurm to stay on loopback, /etc/hosts must give {host} as 127.0.0.1.")
    ports = {"controller_port": find_free_port(), "node_port": find_free_port()}
    settings = SETTINGS.format(host=host, user=getpass.getuser(), directory=directory, **ports)
    (directory / "slurm.conf").write_text(settings)
    os.environ["SLURM_CONF"] = str(directory / "slurm.conf")
    (directory / "munge.key").touch(0o600)
    (directory / "munge.key").write_bytes(os.urandom(128))
    (directory / "state").mkdir()
    (directory / "spool").mkdir()
    munge_files = [f"--{kind}-file={directory}/munge.{kind}" for kind in ("key", "pid", "seed")]
    with ExitStack() as stack:

        def start(program, *arguments):
            return stack.enter_context(support.start_process(f"/usr/sbin/{program}", *arguments))

        start("munged", "--foreground", f"--socket={directory}/munge.socket", *munge_files)
        wait_for("munge", (directory / "munge.socket").exists)
        daemons = [start("slurmctld", "-D"), start("slurmd", "-D")]
        wait_for(
            "an idle node", lambda: run_command("sinfo", "--noheader", "--format=%t") == "idle"
        )
        for daemon in daemons:
            for connection in psutil.Process(daemon.pid).net_connections():
                assert ipaddress.ip_address(connection.laddr.ip).is_loopback, connection
        try:
            yield
        finally:
            run_command("scancel", "--partition=all")
            wait_for("an empty queue", lambda: not run_command("squeue", "--noheader"))


def main():
    with tempfile.TemporaryDirectory(prefix="slurm-") as name:
        directory = Path(name)
        directory.chmod(0o755)  # munge requires a socket path that all users can access
        points = support.store_rows(directory / "points.zarr")
        expected = support.run_job(points, directory / "threads.zarr")
        with start_slurm(directory):
            for network in ([], ["--interface=lo"]):
                workers = ["--jobs=2", "--cores=1", "--memory=1GB", *network]
                job = ["cluster", points, "result.zarr", *support.FLAGS, "--overwrite"]
                command = [sys.executable, RECIPE, *workers, "--", *job]
                subprocess.run(command, cwd=directory, check=True, timeout=600)
                assert_array_equal(support.read_labels(directory / "result.zarr"), expected)
                wait_for(
                    "the recipe's workers to end", lambda: not run_command("squeue", "--noheader")
                )
            print(f"{run_command('sinfo', '--version')}: the labels equal those on threads.")


if __name__ == "__main__":
    main()

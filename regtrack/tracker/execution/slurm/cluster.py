"""Submitting, watching and cancelling jobs, through submitit."""

import shutil
import signal
import subprocess
import time
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from regtrack.support.errors import InputError, ToolError
from regtrack.support.settings import Settings
from regtrack.support.text import one_line

SILENT_SECONDS = 600


class Cluster:
    """One Slurm cluster, or submitit's local stand-in for one."""

    def __init__(self, settings: Settings, logs: Path) -> None:
        try:
            import submitit
        except ImportError as error:
            raise InputError(
                "--executor slurm needs submitit.", "Install regtrack with its `slurm` extra."
            ) from error
        self._local = settings.slurm_cluster == "local"
        self.logs = logs
        if not self._local and not shutil.which("sbatch"):
            raise InputError(
                "--executor slurm needs sbatch, and there is none here.", "Run it on a login node."
            )
        self._submitit: Any = submitit.AutoExecutor(logs, cluster=settings.slurm_cluster)
        resource = f"gpu:{settings.slurm_gpu_type}" if settings.slurm_gpu_type else "gpu"
        given = {
            "slurm_partition": settings.slurm_partition,
            "slurm_account": settings.slurm_account,
            "slurm_gres": settings.slurm_gpus and f"{resource}:{settings.slurm_gpus}",
            "slurm_mem": settings.memory
            and f"{settings.memory * settings.slurm_cpus // 2**20 + 1024}M",
        }
        self._submitit.update_parameters(
            name="regtrack",
            timeout_min=settings.slurm_time,
            cpus_per_task=settings.slurm_cpus,
            slurm_array_parallelism=settings.slurm_width,
            slurm_signal_delay_s=10,
            **{name: value for name, value in given.items() if value},
        )
        self._answered = time.monotonic()
        self._jobs: list[Any] = []  # a local one is stopped when it is dropped

    def submit(self, function: Callable[..., None], *columns: Sequence[object]) -> list[str]:
        """One array, with a job for each row of arguments."""
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        try:
            with warnings.catch_warnings(action="ignore"):
                jobs = self._submitit.map_array(function, *columns)
        except (FailedJobError, FailedSubmissionError) as error:
            tip = "Check the settings slurm_partition, slurm_account, slurm_gpus and slurm_time."
            raise ToolError(f"Slurm refused the jobs: {one_line(str(error), 400)}", tip) from error
        self._answered = time.monotonic()
        if self._local:
            self._jobs += jobs
        return [str(job.job_id) for job in jobs]

    def alive(self, jobs: Collection[str]) -> set[str]:
        """By squeue, since submitit asks sacct, which fails where accounting is off."""
        if self._local:
            return {job for job in jobs if _running(int(job))}
        command = ["squeue", "--noheader", "--array", "--name=regtrack", "--format=%i"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode == 0:
            self._answered = time.monotonic()
            return set(jobs) & set(done.stdout.split())
        if time.monotonic() - self._answered > SILENT_SECONDS:
            cause = f"squeue has failed for {SILENT_SECONDS} s: {one_line(done.stderr, 300)}"
            raise ToolError(
                cause, "Repeat the command once Slurm answers; it collects what finished."
            )
        return set(jobs)  # the controller may be restarting

    def cancel(self, jobs: Collection[str]) -> None:
        if jobs and not self._local:
            subprocess.run(["scancel", *jobs], capture_output=True)
        if self._local:
            for job in jobs:
                with suppress(psutil.Error):
                    for process in psutil.Process(int(job)).children():
                        process.send_signal(signal.SIGTERM)


def _running(pid: int) -> bool:
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and "submitit" in " ".join(
            process.cmdline()
        )
    return False

"""Slurm's own commands, as programs that answer the way its manual says."""

import os

import pytest

from regtrack.support.errors import ToolError
from regtrack.support.settings import load_settings
from regtrack.tracker.execution.slurm import cluster
from regtrack.tracker.execution.slurm.tickets import Ticket


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    programs = {
        "sbatch": 'cp "$1" "$(dirname "$0")/submitted"; echo Submitted batch job 7',
        "srun": "",
        "squeue": "echo 'Unable to contact slurm controller' >&2; exit 1",
    }
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("REGTRACK_SLURM_GPUS", "1")
    monkeypatch.setenv("REGTRACK_SLURM_GPU_TYPE", "h100")
    return cluster.Cluster(load_settings(), tmp_path / "logs")


def test_a_job_asks_for_its_type_of_gpu(slurm, tmp_path):
    slurm.submit(print, [1])
    assert "--gres=gpu:h100:1" in (tmp_path / "submitted").read_text()


def test_a_failing_squeue_counts_as_running_only_for_a_while(slurm, monkeypatch):
    assert slurm.alive({"7"}) == {"7"}
    monkeypatch.setattr(cluster, "SILENT_SECONDS", 0)
    with pytest.raises(ToolError, match="Unable to contact"):
        slurm.alive({"7"})


def test_looking_afresh_changes_the_folder_which_makes_nfs_forget_what_was_absent(tmp_path):
    ticket = Ticket(tmp_path)
    for _ in range(2):
        os.utime(tmp_path, (0, 0))
        ticket.refresh()
        assert tmp_path.stat().st_mtime > 0

"""Trials as Slurm jobs. The submitting process and its jobs talk through files in the home."""

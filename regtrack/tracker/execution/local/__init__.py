"""Trials on this machine: warm parents, GPUs and the sandbox."""

"""Repros, builds, trials and their history. Nothing here imports a tool."""

"""Torch's source as functions, and moving them from one tree into another."""

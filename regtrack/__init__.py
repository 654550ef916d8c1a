"""Run, track and bisect PyTorch compiler bugs. This package never imports torch."""

__version__ = "0.1.0"

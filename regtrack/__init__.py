"""Run, track and bisect PyTorch compiler bugs. This package never imports torch."""

from regtrack.support.resources import VERSION

__version__ = VERSION

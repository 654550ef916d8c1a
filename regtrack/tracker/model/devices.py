"""The devices that a trial can run on, and what sets each apart."""

from enum import StrEnum


class Device(StrEnum):
    """A value of --device. `auto` stands for one of the others until a build is known."""

    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    CUDA_SIM = "cuda-sim"

    @property
    def seen_as(self) -> str:
        """The name that a script gets in REGTRACK_DEVICE, and that its header lists."""
        return "cuda" if self is Device.CUDA_SIM else self.value

    @property
    def not_tested(self) -> str:
        """What results on this device leave open, as a line of a comment."""
        return _NOT_TESTED[self]


_NOT_TESTED = {
    Device.CPU: "CUDA: every trial ran on the CPU.",
    Device.CUDA: "The CPU, and other GPUs.",
    Device.CUDA_SIM: (
        "Real hardware: the GPU was simulated, so races, timing and faults of ptxas are out of"
        " reach."
    ),
}

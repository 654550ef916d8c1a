"""What a trial depends on besides its repro and its torch."""

import msgspec

from regtrack.support.files import digest

GPU_LIBRARIES = ("nvidia-", "cuda-")  # how the names of these packages begin
Differences = dict[str, tuple[str | None, str | None]]  # by package: two versions, None if absent


class Machine(msgspec.Struct, frozen=True, omit_defaults=True):
    """The hardware and the compiler of a trial. Only the same machine confirms a result."""

    architecture: str = ""
    isa: str = ""
    compiler: str = ""  # its version, after CC and CXX where those are set
    gpu: str = ""
    driver: str = ""

    @property
    def key(self) -> str:
        """Empty for a trial from before machines were recorded."""
        return digest(msgspec.to_builtins(self)) if self.architecture else ""

    def __str__(self) -> str:
        gpu = f"{self.gpu} (driver {self.driver})" if self.gpu else "no GPU"
        return ", ".join(
            filter(None, [f"{self.architecture} {self.isa}".strip(), self.compiler, gpu])
        )


class Environment(msgspec.Struct, frozen=True, omit_defaults=True):
    """The version of every package but torch."""

    packages: dict[str, str] = {}  # the build's own
    added: dict[str, str] = {}  # those laid over them for this repro

    @property
    def key(self) -> str:
        return digest(self.packages, self.added) if self.packages or self.added else ""

    @property
    def versions(self) -> dict[str, str]:
        return self.packages | self.added


def differing(old: Environment, new: Environment, device: str) -> Differences:
    """The packages whose versions differ, of those that a trial on this device may use."""
    was = old.versions
    now = new.versions
    names = sorted({*was, *now})
    if device == "cpu":
        names = [name for name in names if not name.startswith(GPU_LIBRARIES)]
    return {
        name: (was.get(name), now.get(name)) for name in names if was.get(name) != now.get(name)
    }


class Gpu(msgspec.Struct, frozen=True):
    """One card, or one slice of a card, as the driver lists it."""

    index: str  # in the order of the PCI bus
    uuid: str  # starts with MIG- for a slice of a card
    name: str
    busy: bool = False
    capability: int | None = None  # 90 is sm_90


class Hardware(msgspec.Struct, frozen=True):
    """The GPUs of a machine and their driver, which decide what wheels suit it."""

    gpus: tuple[Gpu, ...] = ()
    driver: str = ""
    cuda: int | None = None  # the newest that the driver knows, as in a channel's name: 13.0 is 130
    rocm: str | None = None
    may_have_gpu: bool = False


class TrialHost(msgspec.Struct, frozen=True):
    """Where an executor's trials run."""

    machine: Machine
    hardware: Hardware
    variables: dict[str, str]  # that trials inherit
    memory: int

"""Start a program as on a machine whose kernel forbids namespaces, Landlock, or both."""

import ctypes
import errno
import platform
import struct

_UNSHARE = {"x86_64": 272, "aarch64": 97}[platform.machine()]
_LANDLOCK = 444


def forbidding(*, namespaces, landlock):
    """A `preexec_fn`. Like Docker's default profile, it is a seccomp filter."""
    calls = {_UNSHARE: errno.EPERM} if namespaces else {}
    if landlock:
        calls[_LANDLOCK] = errno.ENOSYS
    steps = [(0x20, 0, 0, 0)]  # load the call's number
    for number, error in calls.items():
        steps += [(0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | error)]
    steps.append((0x06, 0, 0, 0x7FFF0000))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)

    def install():
        libc.prctl(38, 1, 0, 0, 0)
        assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(program))) == 0

    return install

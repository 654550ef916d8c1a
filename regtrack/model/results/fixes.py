"""What a fix does on a build."""

import msgspec


class Assessment(msgspec.Struct):
    fix: str
    torch: str
    device: str
    verdict: str
    detail: str

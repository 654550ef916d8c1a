"""What a trial observed of the unbacked symbols in one error."""

import msgspec
from msgspec.structs import replace

from regtrack.tracker.model.frames import Places, Stack


class Made(msgspec.Struct, frozen=True):
    """How one symbol came to be."""

    symbol: str
    operator: str
    program: Stack


class Unbacked(msgspec.Struct, frozen=True, omit_defaults=True):
    """With only `origins`, the error names symbols but asked nothing about them."""

    expression: str = ""  # the guard's. A branch on a tensor has none
    by_python: bool = False  # the language wanted a plain value, as for `if` or `range`
    operator: str = ""  # the one that the program was calling
    program: Stack = Stack()  # as the user would see it, through what the compiler traced
    asker: Stack = Stack()  # the one frame that really asked
    origins: tuple[Made, ...] = ()

    def labelled(self, places: Places) -> "Unbacked":
        return replace(
            self,
            program=self.program.labelled(places),
            asker=self.asker.labelled(places),
            origins=tuple(
                replace(each, program=each.program.labelled(places)) for each in self.origins
            ),
        )

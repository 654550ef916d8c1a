"""Runtime patches for known torch compiler bugs. No file of torch is ever edited.

import fixes

fixes.apply()                      # all that this torch needs
fixes.apply("unbacked_fallback")   # only some
with fixes.applied():              # undone on leaving
    ...
"""

from ._edits import edit_patches
from ._patch import Incompatible, NotNeeded, Patch, names_used
from ._registry import BUNDLED, Result, Results, applied, apply, register, revision, undo

__all__ = [
    "BUNDLED",
    "Incompatible",
    "NotNeeded",
    "Patch",
    "Result",
    "Results",
    "applied",
    "apply",
    "edit_patches",
    "names_used",
    "register",
    "revision",
    "undo",
]

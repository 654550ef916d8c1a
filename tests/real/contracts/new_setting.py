"""A graft can give a config module, and a class in one, a setting that it lacked at import."""

from torch._inductor import config

from fixes._grafts import graft_patches
from fixes._patch import install


def graft(name, text, owner=()):
    where = {"module": config.__name__, "path": config.__file__, "new_file": False}
    return where | {"owner": owner, "name": name, "lines": (0, -1), "text": text, "swap": False}


grafts = [
    graft("brand_new", "brand_new = Config(default=3)"),
    graft("missing", "from torch._C import missing"),
    graft("also_new", "also_new = 4", ["cpp"]),
]
install(graft_patches(grafts, lenient=True))
assert (config.brand_new, config.cpp.also_new) == (3, 4)

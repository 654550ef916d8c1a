"""Writes `regtrack/documents.py`: a TypedDict for the JSON of each answer of `Session`."""

import importlib
import inspect
import pkgutil
import re
import subprocess
import sys

from msgspec import inspect as types

from regtrack import api
from regtrack.model import results

HEAD = '''"""The types of what `Session` returns, which is what --json prints.

Generated from the structs in `regtrack.model.results`, whose comments explain the keys.
`REGTRACK_UPDATE_SNAPSHOTS=1 pytest tests/test_api.py` writes this file again.
"""

from typing import Any, Literal, NotRequired, TypedDict
'''
PLAIN = {
    types.AnyType: "Any",
    types.BoolType: "bool",
    types.FloatType: "float",
    types.IntType: "int",
    types.NoneType: "None",
    types.StrType: "str",
}


def returned_structs():
    structs = {}
    for found in pkgutil.iter_modules(results.__path__):
        structs |= vars(importlib.import_module(f"{results.__name__}.{found.name}"))
    names = re.findall(r"documents\.([A-Z]\w+)", inspect.getsource(api))
    return [structs[name] for name in sorted(set(names))]


class Writer:
    def __init__(self, returned):
        self.returned, self.classes = returned, {}

    def annotation(self, kind):
        match kind:
            case types.StructType() | types.NamedTupleType() if hasattr(kind.cls, "_fields"):
                return "list[Any]"
            case types.StructType():
                return self.typed_dict(kind)
            case types.UnionType():
                return " | ".join(dict.fromkeys(map(self.annotation, kind.types)))
            case types.LiteralType():
                return f"Literal{list(kind.values)}"
            case types.DictType():
                return f"dict[str, {self.annotation(kind.value_type)}]"
            case types.TupleType():
                return f"list[{' | '.join(dict.fromkeys(map(self.annotation, kind.item_types)))}]"
            case types.CollectionType():
                return f"list[{self.annotation(kind.item_type)}]"
        return PLAIN[type(kind)]

    def typed_dict(self, kind):
        name, omits = kind.cls.__name__, kind.cls.__struct_config__.omit_defaults
        if name not in self.classes:
            keys = {"schema": "NotRequired[int]"} if kind.cls in self.returned else {}
            for field in kind.fields:
                text = "Any" if field.name == "observed" else self.annotation(field.type)
                optional = omits and not field.required
                keys[field.encode_name] = f"NotRequired[{text}]" if optional else text
            self.classes[name] = self.definition(name, kind.cls.__doc__, keys)
        return name

    def definition(self, name, doc, keys):
        if {"from", "with"} & keys.keys():
            pairs = ", ".join(f"{key!r}: {text}" for key, text in keys.items())
            return f"{name} = TypedDict({name!r}, {{{pairs}}})"
        lines = "".join(f"    {key}: {text}\n" for key, text in keys.items())
        return f'class {name}(TypedDict):\n    """{(doc or name).splitlines()[0]}"""\n\n{lines}'


def source():
    writer = Writer(returned_structs())
    for kind in types.multi_type_info(writer.returned):
        writer.annotation(kind)
    text = "\n\n".join([HEAD, *writer.classes.values()])
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "--line-length", "100", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout

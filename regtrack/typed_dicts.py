"""Python source with a TypedDict for the JSON of each result. See `regtrack.documents`."""

from importlib import import_module
from typing import Any

from msgspec import inspect as types

# What `Session` returns, by the module that defines it.
_RESULTS = {
    "support.outputs": "Written",
    "tracker.bisect.metric_result": "MetricHistories MetricHistory",
    "tracker.compare.result": "Comparison",
    "tracker.doctor.result": "Checks",
    "tracker.fixes.result": "ExportedFixes FixReport",
    "tracker.model.bisection": "Bisection Bisections",
    "tracker.repros.result": "Forgotten Listing LoggedTrial Shown",
    "tracker.run.result": "Batch",
    "tracker.status.result": "StatusReport",
    "tracker.upkeep.result": "Builds CacheContents Containing Merged PrunedCache PrunedDatabase",
    "tools.ablate.result": "Ablation",
    "tools.explain.result": "Explanation",
    "tools.hunt.result": "Hunt",
    "tools.importing.result": "Imported",
    "tools.reduce.result": "Reduction",
    "tools.sweep.result": "Sweep",
    "tools.triage.result": "Triage Triages",
    "tools.vet.result": "Vetting",
    "tools.workaround.result": "Workarounds",
}
_PLAIN: dict[type, str] = {
    types.AnyType: "Any",
    types.BoolType: "bool",
    types.FloatType: "float",
    types.IntType: "int",
    types.NoneType: "None",
    types.StrType: "str",
    types.NamedTupleType: "list[Any]",
}


class _Writer:
    """Gathers the definitions, each after those that it uses."""

    def __init__(self, returned: list[Any]) -> None:
        self._returned = returned
        self.definitions: dict[str, str] = {}

    def _either(self, kinds: tuple[types.Type, ...]) -> str:
        return " | ".join(dict.fromkeys(map(self.annotation, kinds)))

    def annotation(self, kind: types.Type) -> str:
        match kind:
            case types.StructType():
                return self._define(kind)
            case types.UnionType():
                return self._either(kind.types)
            case types.LiteralType():
                return f"Literal{list(kind.values)}"
            case types.DictType():
                return f"dict[str, {self.annotation(kind.value_type)}]"
            case types.TupleType():
                return f"list[{self._either(kind.item_types)}]"
            case types.CollectionType():
                return f"list[{self.annotation(kind.item_type)}]"
        return _PLAIN[type(kind)]

    def _define(self, kind: types.StructType) -> str:
        name = kind.cls.__name__
        if name in self.definitions:
            return name
        keys = {"schema": "NotRequired[int]"} if kind.cls in self._returned else {}
        for field in kind.fields:
            text = "Any" if field.name == "observed" else self.annotation(field.type)
            is_optional = kind.cls.__struct_config__.omit_defaults and not field.required
            keys[field.encode_name] = f"NotRequired[{text}]" if is_optional else text
        pairs = "".join(f"    {key!r}: {text},\n" for key, text in keys.items())
        self.definitions[name] = f"{name} = TypedDict({name!r}, {{\n{pairs}}})\n"
        return name


def source() -> str:
    returned = [
        getattr(import_module(f"regtrack.{module}"), name)
        for module, names in _RESULTS.items()
        for name in names.split()
    ]
    writer = _Writer(returned)
    for kind in types.multi_type_info(returned):
        writer.annotation(kind)
    head = "from typing import Any, Literal, NotRequired, TypedDict\n"
    return "\n".join([head, *writer.definitions.values()])

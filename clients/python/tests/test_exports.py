import dataclasses
import inspect
from pathlib import Path

import ordo

MADE_BY_CALLERS = (ordo.Client, ordo.Draft, ordo.OrdoError)


def parameters(name, function):
    """A line for each, so that adding one changes no other."""
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name != "self":
            at = f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
            default = "" if parameter.default is parameter.empty else f" = {type(parameter.default).__name__}"
            if isinstance(parameter.default, str | int | float | tuple | None):
                default = f" = {parameter.default!r}"
            yield f"{name}({parameter.name}{default}){at}"


def exports():
    for name in ordo.__all__:
        yield name
        if not inspect.isclass(kind := getattr(ordo, name)):
            continue
        if issubclass(kind, ordo.OrdoError):
            yield from (f"{name} is a {base.__name__}" for base in kind.__bases__)
            yield f"{name}.code = {kind.code!r}"
        if kind in MADE_BY_CALLERS:
            yield from parameters(name, kind)
        if dataclasses.is_dataclass(kind) or kind is ordo.PublishOptions:
            yield from (f"{name}.{field}" for field in kind.__annotations__ if not field.startswith("_"))
        for member, value in vars(kind).items():
            special = member in ("__enter__", "__iter__", "__next__", "__len__")
            if (special or not member.startswith("_")) and (inspect.isfunction(value) or isinstance(value, property)):
                yield f"{name}.{member}"
                if inspect.isfunction(value):
                    yield from parameters(f"{name}.{member}", value)


def test_the_exports_are_those_that_are_promised():
    promised, present = set(Path(__file__).with_name("exports.txt").read_text().splitlines()), set(exports())
    assert not promised - present, "programs rely on these, so put them back"
    assert not present - promised, "to promise these for good, add them to exports.txt"

"""Describe the public names of whichever gpuclust is imported, and compare two descriptions."""

import importlib
import inspect
from functools import cached_property

MODULES = ("gpuclust", "gpuclust.metrics", "gpuclust.plot", "gpuclust.data", "gpuclust.theory")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
VARIADIC = ("VAR_POSITIONAL", "VAR_KEYWORD")


def exported():
    """Map the full name of each function and class in a module's `__all__` to the object."""
    from gpuclust.explainable import LabelRules

    found = {"gpuclust.explainable.LabelRules": LabelRules}  # the result of explain_labels
    for module in map(importlib.import_module, MODULES):
        found |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    return {name: value for name, value in found.items() if not inspect.ismodule(value)}


def own_members(cls):
    """Map the name of each public method and property that gpuclust defines for a class to it."""
    members = {}
    for parent in reversed(cls.__mro__):
        for name, value in vars(parent).items():
            value = getattr(value, "__func__", value)  # unwraps class and static methods
            code = getattr(value, "fget", None) or getattr(value, "func", value)
            # scikit-learn adds methods of its own, such as set_fit_request, to each subclass.
            is_ours = inspect.isfunction(code) and code.__module__.startswith("gpuclust")
            if is_ours and (name == "__call__" or not name.startswith("_")):
                members[name] = value
    return members


def is_property(value):
    return isinstance(value, property | cached_property)


def public_signatures():
    """Describe each public function, class, method and property, by its full name."""
    found = {}
    for name, value in exported().items():
        found[name] = describe(value)
        for member in own_members(value) if inspect.isclass(value) else ():
            found[f"{name}.{member}"] = describe(getattr(value, member))
    return found


def describe(value):
    if is_property(value) or not callable(value):
        return {"kind": "attribute"}
    if not inspect.isclass(value):
        return {"kind": "function", "parameters": _parameters(value)}
    is_error = issubclass(value, Exception)
    return {
        "kind": "class",
        "parameters": [] if is_error else _parameters(value),
        "builtin_bases": [each.__name__ for each in value.__mro__ if each.__module__ == "builtins"],
        "tuple_fields": list(getattr(value, "_fields", ())),
    }


def _parameters(function):
    """List [name, kind, default] for each parameter. The default is a repr, or None if required."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def broken_calls(old, new):
    """List the reasons why code written for the old description could fail with the new one."""
    if old["kind"] != new["kind"]:
        return [f"its kind was {old['kind']}, and is now {new['kind']}"]
    reasons = [
        f"it is no longer a {base}"
        for base in old.get("builtin_bases", ())
        if base not in new["builtin_bases"]
    ]
    if old.get("tuple_fields") and old["tuple_fields"] != new["tuple_fields"]:
        reasons.append("its fields have changed, so it no longer unpacks as it did")
    before, now = old.get("parameters", []), new.get("parameters", [])
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(now)}
    for place, (name, kind, default) in enumerate(before):
        if name not in by_name:
            reasons.append(f"{name} is gone")
            continue
        new_place, new_kind, new_default = by_name.pop(name)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            reasons.append(f"{name} was {kind}, and is now {new_kind}")
        elif kind in POSITIONAL and new_place != place:
            reasons.append(f"{name} has moved")
        if default is not None and new_default != default:
            reasons.append(f"the default of {name} was {default}, and is now {new_default}")
    return reasons + [
        f"{name} is new and has no default"
        for name, (_, kind, default) in by_name.items()
        if default is None and kind not in VARIADIC
    ]

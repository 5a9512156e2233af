"""Writes `api.md` from the public names, signatures and docstrings. A test holds it current."""

import inspect
import re
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).with_suffix(".md")
MODULES = (
    "acquisitions models tuning integrations.xopt integrations.ax integrations.optuna games "
    "policies problems experiments ids"
)
XOPTS_OWN = "supports_", "returns_id"
# What the layers call on each other, and users do not.
INTERNAL = {"support", "slack", "project", "readings", "prior"}
# These are released, so they must keep working, but new code has no need of them.
INTERNAL |= {"belief", "total", "joined", "on_constants", "noise_of_values"}
HEAD = """# API

Everything public, as `python docs/api.py` reads it from the code. All else may change. `help()` on
a name describes its arguments. `Tuner` is also `kids_bo.Tuner`. Refusals raise a `ValueError`.
"""


def signature(thing):
    plain = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(thing).parameters.items()
        if name != "self" and not name.startswith(XOPTS_OWN)
    ]
    text = str(inspect.Signature(plain))
    return re.sub(r"<class '[\w.]*?(\w+)'>|<function .*?0x\w+>", lambda m: m[1] or "...", text)


def summary(thing):
    return " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split())


def members(kind):
    """Return the class that defines each of our documented methods and properties."""
    return {
        name: owner
        for owner in reversed(kind.__mro__)
        for name, member in vars(owner).items()
        if owner.__module__.startswith("kids_bo")
        and not name.startswith(("_", "model_"))
        and name not in INTERNAL
        and (inspect.isroutine(member) or isinstance(member, property))
        and summary(getattr(kind, name))
    }


def describe(kind, described):
    """Describe a member once: under its own class if that is public, else at first sight."""
    section = inspect.cleandoc(kind.__doc__ or "").partition("Attributes:")[2]
    if listed := re.findall(r"^ {4}(\w[\w, ]*):", section, re.M):
        yield "  - Attributes: " + ", ".join(f"`.{name}`" for name in ", ".join(listed).split(", "))
    others = []
    for name, owner in members(kind).items():
        if described.setdefault(owner, kind) is not kind:
            others.append(f"`.{name}`")
            continue
        member = getattr(kind, name)
        yield f"  - `.{name}{signature(member) if callable(member) else ''}`: {summary(member)}"
    if others:
        yield f"  - Shared with others: {', '.join(others)}"


def page():
    modules = [import_module(f"kids_bo.{name}") for name in MODULES.split()]
    public = [getattr(module, name) for module in modules for name in module.__all__]
    lines, described = [HEAD], dict(zip(public, public, strict=True))
    for module in modules:
        lines += [f"## `{module.__name__}`", ""]
        for name in module.__all__:
            thing = getattr(module, name)
            lines.append(f"- **`{name}`** `{signature(thing)}`: {summary(thing)}")
            lines += describe(thing, described) if inspect.isclass(thing) else []
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

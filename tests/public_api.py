"""Lists the public names and signatures. Run as a script, it writes them to `public-api.txt`."""

import inspect
import re
from importlib import import_module
from pathlib import Path

LIST = Path(__file__).with_name("public-api.txt")
MODULES = (
    "acquisitions models tuning integrations.xopt integrations.ax integrations.optuna games "
    "policies problems experiments ids"
)
# Arguments that the generator inherits, and that differ between versions of Xopt.
XOPTS_OWN = "supports_", "returns_id"
# What the layers call on each other, and users do not. The filters in mkdocs.yml repeat these.
INTERNAL = {"support", "slack", "project", "readings", "prior"}
# These are released, so they must keep working, but new code has no need of them.
INTERNAL |= {"belief", "total", "joined", "on_constants", "noise_of_values"}


def public():
    """Return each public class and function, by its full name."""
    modules = [import_module(f"kids_bo.{name}") for name in MODULES.split()]
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in modules
        for name in sorted(module.__all__)
    }


def signature(thing):
    """Return the signature without annotations, and without addresses in its defaults."""
    plain = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(thing).parameters.items()
        if name != "self" and not name.startswith(XOPTS_OWN)
    ]
    text = str(inspect.Signature(plain))
    return re.sub(r"<class '[\w.]*?(\w+)'>|<function .*?0x\w+>", lambda m: m[1] or "...", text)


def members(kind):
    """Return the names of the documented methods, properties and attributes that are ours."""
    defined = {
        name
        for owner in kind.__mro__
        if owner.__module__.startswith("kids_bo")
        for name, member in vars(owner).items()
        if not name.startswith(("_", "model_"))
        and (inspect.isroutine(member) or isinstance(member, property))
        and inspect.getdoc(getattr(kind, name))
    }
    section = inspect.cleandoc(kind.__doc__ or "").partition("Attributes:")[2]
    entries = re.findall(r"^ {4}(\w[\w, ]*):", section, re.MULTILINE)
    attributes = {name for entry in entries for name in entry.split(", ")}
    return sorted((defined - INTERNAL) | attributes)


def listing():
    """Return a line for each public name, with an indented line for each of its members."""
    lines = []
    for full_name, thing in public().items():
        lines.append(full_name + signature(thing))
        for name in members(thing) if inspect.isclass(thing) else []:
            member = getattr(thing, name, None)
            lines.append(f"    .{name}{signature(member) if callable(member) else ''}")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    LIST.write_text(listing(), encoding="utf-8")

"""Gives an override without a docstring that of its base, as `help()` does, for the API page."""

from griffe import Class, Extension


class InheritDocstrings(Extension):
    def on_class(self, *, cls: Class, **_: object) -> None:
        for name, member in cls.members.items():
            if name.startswith("_") or member.is_alias or member.docstring:
                continue
            overridden = (base.members[name] for base in cls.mro() if name in base.members)
            member.docstring = next((each.docstring for each in overridden if each.docstring), None)

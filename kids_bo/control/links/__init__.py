"""Ways to reach a machine. Each is imported only on use, since it may need an extra."""

# Each class takes the `Description` of a machine, and is a `Caller` or `Channels`.
LINKS = {
    "epics": "kids_bo.control.links.epics:Epics",
    "python": "kids_bo.control.links.python:Function",
    "command": "kids_bo.control.links.command:Command",
}

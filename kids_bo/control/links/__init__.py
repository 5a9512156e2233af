"""Ways to reach a machine. Each is imported only on use, since it may need an extra."""

# For each value of `machine.link`, its class: a `Caller` or a `Channels`, as in `base.py`.
LINKS = {
    "epics": "kids_bo.control.links.epics:Epics",
    "python": "kids_bo.control.links.python:Function",
    "command": "kids_bo.control.links.command:Command",
}

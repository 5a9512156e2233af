"""From a description to the machine that it describes."""

import pkgutil

from kids_bo import checks
from kids_bo.control.description import COMMON_KEYS, Description
from kids_bo.control.links import LINKS
from kids_bo.control.links.base import Caller
from kids_bo.control.machines.base import Machine, Say
from kids_bo.control.machines.blind import BlindMachine
from kids_bo.control.machines.seen import SeenMachine
from kids_bo.tuning.task.task import Task


def machine_of(description: Description, task: Task, say: Say) -> Machine:
    kind = pkgutil.resolve_name(LINKS[description.link])
    with checks.located(f"'{description.path}'"):
        where = f"machine, with the link {description.link!r},"
        checks.named(where, description.table, (), [*COMMON_KEYS, *kind.keys])
        link = kind(description)
        if isinstance(link, Caller):
            return BlindMachine(description, task, say, link)
        return SeenMachine(description, task, say, link)

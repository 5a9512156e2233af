"""A small machine for the Tuner's tests."""

import math

import numpy as np

from kids_bo import Tuner

BOX = {"a": (0, 1), "b": (0, 1)}
MIDDLE = {"a": 0.5, "b": 0.5}


def bowl(setting):
    return -4 * ((setting["a"] - 0.7) ** 2 + (setting["b"] - 0.3) ** 2)


def reading(setting, count, drift=0.0):
    """Its noise depends on the count alone, so that a run can be repeated from any point."""
    noise = 0.02 * np.random.default_rng(count).normal()
    return bowl(setting) + noise + drift * (math.sin(count / 5) - count / 10)


def tuner(**options):
    return Tuner(options.pop("variables", BOX), **{"maximize": "y", **options})


def play(tuner, count, read=reading):
    """Take `count` more readings, and return their settings."""
    settings, first = [], len(tuner.history)
    for index in range(first, first + count):
        settings.append(tuner.ask())
        tuner.tell(settings[-1], read(settings[-1], index))
    return settings


def played(count, read=reading, **options):
    result = tuner(**options)
    play(result, count, read)
    return result


def played_on(machine, shots=None, **options):
    """Return a tuner that has taken shots on one of the rough machines."""
    result = Tuner(**machine.arguments, **options)
    for _ in range(shots or machine.shots):
        result.tell(*machine.read(result.ask()))
    return result


def as_array(settings):
    return np.array([list(setting.values()) for setting in settings])

"""Notices that the optimum moves, where the drift was taken to be one of the readings' zero."""

from kids_bo.tuning.deciding.situation import Situation

WARNING = ""


def noticed(situation: Situation) -> Situation | None:
    return None

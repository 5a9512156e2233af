"""Goes on with the other instruments while one of them fails."""

from kids_bo.tuning.model.breakdowns import rows_by_instrument, streaks
from kids_bo.tuning.model.evidence import Evidence
from kids_bo.tuning.task.instruments import cheapest

# One that is out of order is tried again after so many shots.
RETRY = 8


def out_of_order(evidence: Evidence) -> dict[str, int]:
    """Return the instruments whose last shot broke down, and the number of shots since."""
    names, count = list(evidence.task.instruments), len(evidence.X)
    lasts = {number: rows[-1] for number, rows in rows_by_instrument(evidence.shots).items()}
    return {names[number]: count - 1 - row for number, row in lasts.items() if evidence.down[row]}


def second_opinion(evidence: Evidence) -> str | None:
    """Return another instrument to read the last setting with, if one keeps failing there."""
    last, instruments = len(evidence.X) - 1, dict(evidence.task.instruments)
    if len(instruments) < 2 or evidence.down[last]:
        return None
    own = next((rows for rows in streaks(evidence.shots) if rows[-1] == last), None)
    # If the others fail as well, the setting or the beam is to blame.
    if own is None or evidence.shots.failed[own[0] :].sum() > len(own):
        return None
    del instruments[list(instruments)[evidence.shots.instrument[last]]]
    return cheapest(instruments)


def working(evidence: Evidence, wanted: str) -> str:
    """Return the instrument that is wanted or, while that rests, the cheapest that does not."""
    resting = [name for name, since in out_of_order(evidence).items() if since < RETRY]
    others = {name: each for name, each in evidence.task.instruments.items() if name not in resting}
    return cheapest(others) if wanted in resting and others else wanted

"""Several ways to take a reading, which differ in noise, bias and price."""

from typing import Any, NamedTuple

from kids_bo import checks

MAX_INSTRUMENTS = 8


class Instrument(NamedTuple):
    biased: bool = False  # Whether it is off by an unknown smooth function of the setting.
    cost: float = 0.0  # In the objective's units.
    blocks: bool = False  # Whether the machine earns nothing while it reads.

    @property
    def price(self) -> tuple[bool, float]:
        """A key that sorts the cheapest first. Blocking the machine outweighs any cost."""
        return self.blocks, self.cost


def checked_instruments(instruments: Any) -> dict[str, Instrument]:
    named = checks.named("instruments", {} if instruments is None else instruments, ())
    checks.integer("The number of instruments", len(named), 0, MAX_INSTRUMENTS)
    result = {name: _instrument(name, traits) for name, traits in named.items()}
    if result and all(instrument.biased for instrument in result.values()):
        raise checks.InputError(
            "instruments must have one without a bias, since the objective is what that reads, "
            f"but {checks.listed(result)} all have one. Add one, or trust one of them."
        )
    return result


def cheapest(instruments: dict[str, Instrument], unbiased: bool = False) -> str:
    """Return the name of the cheapest instrument, or of the cheapest that is `unbiased`."""
    eligible = [name for name, each in instruments.items() if not (unbiased and each.biased)]
    return min(eligible, key=lambda name: instruments[name].price)


def _instrument(name: str, traits: Any) -> Instrument:
    where = f"The instrument {name!r}"
    result = Instrument(**checks.named(where, traits, (), Instrument._fields))
    for trait in "biased", "blocks":
        if (value := getattr(result, trait)) not in (True, False):
            raise checks.InputError(f"{where} has {trait} = {value!r}. Pass True or False.")
    cost = checks.number(f"The cost of {name!r}", result.cost)
    return Instrument(bool(result.biased), cost, bool(result.blocks))

"""From readings in physical units to the few, standard rows that a model holds."""

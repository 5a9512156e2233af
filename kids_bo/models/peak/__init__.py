"""A second model of the objective: one peak of a simple shape, and a rest that it does not fit."""

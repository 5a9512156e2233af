"""Policies for generalized linear bandits, after L. Faury, *Variance-Sensitive Confidence Regions
for Parametric Bandits* (2021).

Inside, arms are scaled so that the longest has length 1.

| Symbol | Shape | Meaning |
|---|---|---|
| `arms` | `runs x k x d` | The actions' features |
| `theta` | `runs x d` | A parameter, in the units of the scaled arms |
| `z` | `runs x k` | `arms @ θ`, which the link turns into mean rewards |
| `bound` | | The largest `‖θ‖` |
| `ridge` | | The precision of the prior `N(0, I / ridge)` |
"""

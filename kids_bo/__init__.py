"""Information-directed sampling for Bayesian optimization.

The public names are those in `__all__` of `kids_bo.acquisitions`, `models`, `games`, `policies`,
`experiments` and `ids`. Nothing is imported here, so that the command starts fast.
"""

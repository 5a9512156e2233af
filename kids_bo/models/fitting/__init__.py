"""Priors, noise levels, and the Newton fit on the average information."""

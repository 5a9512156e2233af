"""Policies for generalized linear bandits, after L. Faury, *Variance-Sensitive Confidence Regions
for Parametric Bandits* (2021).

Inside, arms are scaled so that the longest has length 1.
"""

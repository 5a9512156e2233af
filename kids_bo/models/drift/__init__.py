"""The Tuner's model: a function of the settings, plus a bias over time, plus noise.

It is refitted after every few readings, so it goes around GPyTorch and autograd for speed.
"""

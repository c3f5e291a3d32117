"""Learned demosaicing: architectures, the weights format and the shipped weights."""

"""Demosaicing without learning, one file a method. Nothing here imports torch."""

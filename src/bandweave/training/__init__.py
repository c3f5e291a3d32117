"""Data, losses and the one loop that trains every network."""

from bandweave.training.loop import train
from bandweave.training.recipe import Recipe, load_recipe
from bandweave.training.tuning import tuning_recipe

__all__ = ["Recipe", "load_recipe", "train", "tuning_recipe"]

"""Checkpoints, the choice of a model, and the engines that run it."""

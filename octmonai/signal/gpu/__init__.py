"""Reconstruction in torch. Any device will do, which is how it is tested without a GPU."""

"""Physically made fringes: scenes, and the instruments that record them."""

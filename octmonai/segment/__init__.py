"""Graph search for the inner limiting membrane, Bruch's membrane and choroid-sclera interface."""

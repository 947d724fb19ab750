"""From fringes to images, on plain arrays."""

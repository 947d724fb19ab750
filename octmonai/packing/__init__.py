"""Raw fringes in few bytes: the `.octz` format and its codecs."""

"""A clip that we render ourselves: a courtyard and a person, through a real GoPro lens."""

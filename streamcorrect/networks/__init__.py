"""Network definitions, their shipped weights, and how they are run."""

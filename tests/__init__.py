"""A regular package, so that a dependency's stray `tests` package cannot shadow it."""

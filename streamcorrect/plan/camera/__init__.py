"""The virtual camera's path: stabilising, levelling and following. It needs SciPy, so it is imported only if used."""

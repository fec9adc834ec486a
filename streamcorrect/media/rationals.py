"""PyAV's rational numbers as Python's."""

from fractions import Fraction

from av.rational import AVRational


def fraction_of(ratio: AVRational | Fraction | int) -> Fraction:
    """PyAV 19 gives rates, clocks and aspects as `AVRational`, whose own arithmetic is in 32 bits."""
    return Fraction(ratio.numerator, ratio.denominator)

"""What a connector shows, whether by a light or by its fixed right of way."""

from enum import IntEnum

from trafficgym.jit import kernel


class Colour(IntEnum):
    """From the least right of way to the most, as the letters of a programme are listed."""

    RED = 0
    YELLOW = 1
    STOP = 2  # then go, giving way
    YIELD = 3
    GO = 4


@kernel
def must_stop(colour: int) -> bool:
    """Python may pass an array."""
    return (colour == Colour.RED) | (colour == Colour.YELLOW)


@kernel
def is_green(colour: int) -> bool:
    return colour == Colour.YIELD or colour == Colour.GO


@kernel
def is_stricter(colour: int, other: int) -> bool:
    return colour < other

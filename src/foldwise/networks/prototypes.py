"""The ±1 patterns that LeNet-5's output units measure their distance from."""

import numpy as np

from foldwise.arrays import Floats

LENGTH = 84

_DIGITS = """
..###.. ...##.. .#####. .#####. ....##. ####### ...###. ####### ..###.. ..###..
.##.##. ..###.. ##...## ##...## ...###. ##..... ..##... ####### .##.##. .##.##.
##...## .####.. .....## .....## ...###. ##..... .##.... .....## ##...## ##...##
##...## ...##.. .....## .....## ..#.##. ##..... ##..... ....##. ##...## ##...##
##...## ...##.. ....##. ....##. .##.##. ######. ##..... ....##. .##.##. ##...##
##...## ...##.. ...##.. ..###.. .#..##. ##...## #####.. ...##.. ..###.. .##.###
##...## ...##.. ..##... ....##. ##..##. .....## ###.##. ...##.. .##.##. ..#####
##...## ...##.. .##.... .....## ####### .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ####### .....## ##...## ..##... ##...## .....##
##...## ...##.. ##..... .....## ....##. .....## ##...## ..##... ##...## ....##.
.##.##. ...##.. ####### ##...## ....##. ##..##. .##.##. ..##... .##.##. ...##..
..###.. .###### ####### .#####. ....##. .####.. ..###.. ..##... ..###.. .###...
"""


def prototypes(classes: tuple[str, ...]) -> Floats:
    """One row a class: a 7×12 picture if the classes are digits, otherwise a code."""
    if set(classes) <= set("0123456789"):
        rows = [line.split() for line in _DIGITS.strip().splitlines()]
        ink = [[dot == "#" for row in rows for dot in row[int(digit)]] for digit in classes]
        return np.where(ink, 1.0, -1.0)
    return _codes(len(classes))


def _codes(count: int) -> Floats:
    # Paley's construction: as 83 is prime, any two shifts of its squares differ in exactly half of 84 places.
    prime = LENGTH - 1
    squares = np.where(np.isin(np.arange(prime), np.arange(1, prime) ** 2 % prime), 1.0, -1.0)
    orthogonal = np.array([np.append(np.roll(squares, shift), 1.0) for shift in range(prime)])
    spare = np.random.default_rng(0).choice([-1.0, 1.0], size=(count, LENGTH))
    return np.vstack([orthogonal, -orthogonal, spare])[:count]

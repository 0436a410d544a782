"""All that foldwise knows of its earlier formats. A stored file is brought up to date as it is read, never on disk."""

from collections.abc import Callable

from foldwise.jobs.formats import FORMAT
from foldwise.jobs.stored import State

# For each format, the step that brings a model's settings and tensors to it from the format before.
MODEL_STEPS: dict[int, Callable[[State], State]] = {}


def upgrade_model(state: State) -> State:
    """`format` keeps the number that the model was stored in."""
    for number in range(state[0]["format"] + 1, FORMAT + 1):
        if step := MODEL_STEPS.get(number):
            state = step(state)
    return state

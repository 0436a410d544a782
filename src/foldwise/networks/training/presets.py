"""Each network's default recipe, and the published ones.

No default recipe flips, mirrors or turns a sample, since the side that a finding is on may be the label.
"""

from dataclasses import dataclass, field, replace

from foldwise.networks.training.recipe import Recipe


@dataclass(frozen=True)
class Recipes:
    default: Recipe
    min_steps: int  # on little data, the default recipe gains epochs until it takes this many steps
    presets: dict[str, Recipe] = field(default_factory=dict)


_PLAIN = Recipe(weight_decay=0.0, schedule="constant", class_weights=False, stop_on="last")
_CANCER = replace(_PLAIN, epochs=500, optimiser="sgd", learning_rate=1e-3, momentum=0.9, loss="binary")
# The paper's 20 passes and loss. AdamW stands in for its diagonal Levenberg–Marquardt steps.
_LENET5 = replace(
    _PLAIN, epochs=20, batch_size=64, learning_rate=1e-2, weight_decay=0.03, schedule="cosine", loss="lenet"
)
_VOLUMES = Recipe(epochs=12, batch_size=16, learning_rate=1e-3, weight_decay=0.05, augment=("shift",))

FINE_TUNING = Recipes(Recipe(epochs=10, learning_rate=5e-4, weight_decay=0.05, augment=("distort",), patience=5), 100)
# Attention layers lose what they knew at the rate that suits convolutions.
FINE_TUNING_WITHOUT_BATCH_NORM = replace(FINE_TUNING, default=replace(FINE_TUNING.default, learning_rate=5e-5))
FROM_SCRATCH = Recipes(Recipe(epochs=30, weight_decay=0.05, augment=("distort",)), 200)

RECIPES = {
    "lenet5": Recipes(
        Recipe(epochs=20, batch_size=64, learning_rate=1e-2, weight_decay=0.03, loss="lenet", augment=("distort",)),
        600,
        {"published": _LENET5, "published-distorted": replace(_LENET5, augment=("distort",))},
    ),
    "lenet": Recipes(
        Recipe(epochs=15, batch_size=64, learning_rate=3e-3, weight_decay=0.05, augment=("shift",)),
        600,
        {"published": replace(_PLAIN, epochs=5, batch_size=36, optimiser="adam", learning_rate=1e-3)},
    ),
    "cancer-dnn": Recipes(
        # Adam moves all 12,288 weights of a unit in step, which saturates the sigmoid layer for good.
        Recipe(epochs=20, optimiser="sgd", learning_rate=0.02, weight_decay=1e-4, loss="binary", augment=("shift",)),
        400,
        {"published": replace(_CANCER, batch_size=4)},
    ),
    "cancer-cnn": Recipes(
        Recipe(epochs=25, learning_rate=2e-3, weight_decay=0.05, loss="binary", augment=("shift",)),
        600,
        {"published": replace(_CANCER, batch_size=32, augment=("flip",))},
    ),
    "conv6": Recipes(Recipe(epochs=8, batch_size=64, learning_rate=3e-3, weight_decay=0.05, augment=("shift",)), 400),
    "resnet10-3d": Recipes(replace(_VOLUMES, learning_rate=2e-3), 200),
    "resnet18-3d": Recipes(_VOLUMES, 100),
    "resnet50-3d": Recipes(_VOLUMES, 100),
}

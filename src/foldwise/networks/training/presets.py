"""Each network's default recipe, the published ones, and the step from the user's options to every setting."""

import difflib
import math
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, get_args

from foldwise.errors import FoldwiseError
from foldwise.networks.catalogue import NETWORKS, architecture
from foldwise.networks.timm_models import has_batch_norm
from foldwise.networks.training.recipe import Recipe
from foldwise.options.request import File
from foldwise.options.training import TrainingOptions

MAX_DEFAULT_EPOCHS = 200
MAX_DEFAULT_BATCH_PIXELS = 32 * 224 * 224
_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text in quotes"}


# Each network's default recipe, and the published ones.
#
# No default recipe flips, mirrors or turns a sample, since the side that a finding is on may be the label.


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


@dataclass(frozen=True)
class Settings:
    recipe: Recipe
    options: TrainingOptions  # those that were given, in a flag or in the file
    pretrained: bool
    min_steps: int  # 0 when the user or a preset fixes the epochs

    def recipe_for(self, samples: int, pixels_each: int = 1) -> Recipe:
        """Large samples need smaller batches, and a few hundred need more passes than sixty thousand do."""
        batch_size = self.recipe.batch_size
        if not (self.options.batch_size or self.options.preset):
            batch_size = max(2, min(batch_size, MAX_DEFAULT_BATCH_PIXELS // pixels_each))
        enough = min(math.ceil(self.min_steps / math.ceil(samples / batch_size)), MAX_DEFAULT_EPOCHS)
        return replace(self.recipe, batch_size=batch_size, epochs=max(self.recipe.epochs, enough))


def resolve(name: str | None, options: TrainingOptions) -> Settings:
    """`name` is None for a user's own module."""
    given = _given(options)
    if options.recipe:
        given = _read_recipe(Path(options.recipe)) | given
    options = TrainingOptions(**given)
    pretrained = _pretrained(name, options)
    _check_network_options(name, options)
    recipes = _recipes(name, pretrained)
    if options.preset and options.preset not in recipes.presets:
        remedy = f"Choose {' or '.join(recipes.presets)}" if recipes.presets else "Leave --preset out"
        raise FoldwiseError(f'--preset: {name or "your module"} has no preset "{options.preset}". {remedy}.')
    changes = {it.name: given[it.name] for it in fields(Recipe) if it.name in given}
    if "augment" in changes:
        changes["augment"] = tuple(it for it in options.augment if it != "none")
    if options.stop_on == "last":
        changes.setdefault("patience", None)
    recipe = recipes.presets[options.preset] if options.preset else recipes.default
    if options.patience and recipe.stop_on == "last":
        changes.setdefault("stop_on", "loss")
    min_steps = 0 if options.epochs or options.preset else recipes.min_steps
    return Settings(replace(recipe, **changes), options, pretrained, min_steps)


def _given(options: TrainingOptions) -> dict[str, Any]:
    return {name: it for name, it in vars(options).items() if it is not None and it != ()}


def _recipes(name: str | None, pretrained: bool) -> Recipes:
    if name in RECIPES:
        return RECIPES[name]
    if name is None or name in NETWORKS or not pretrained:
        return FROM_SCRATCH
    return FINE_TUNING if has_batch_norm(name) else FINE_TUNING_WITHOUT_BATCH_NORM


def _pretrained(name: str | None, options: TrainingOptions) -> bool:
    from_timm = name is not None and name not in NETWORKS
    published = name is not None and architecture(name).has_weights
    if options.weights and options.pretrained is False:
        raise FoldwiseError("--weights names pretrained weights, which --no-pretrained declines. Drop one of them.")
    if (options.pretrained or options.weights) and not (published or (from_timm and options.weights)):
        raise FoldwiseError(f"{name or 'Your module'} has no pretrained weights. Leave out --pretrained and --weights.")
    if options.weights:
        if Path(options.weights).suffix != ".safetensors" or not Path(options.weights).is_file():
            raise FoldwiseError(f"--weights: {options.weights} is no .safetensors file. Name the model.safetensors.")
        return True
    return from_timm and published if options.pretrained is None else options.pretrained


def _check_network_options(name: str | None, options: TrainingOptions) -> None:
    if not 0 <= (options.validation_share or 0) <= 0.5:
        raise FoldwiseError(f"--validation-share is {options.validation_share}. Give a share from 0 to 0.5.")
    if options.embedding_size is not None and options.embedding_size < 1:
        raise FoldwiseError(f"--embedding-size is {options.embedding_size}. Give a number above 0.")
    if options.embedding_size and name is None:
        raise FoldwiseError("--embedding-size does not add layers to your own module. Add them to the module.")
    if options.loss == "lenet" and name != "lenet5":
        raise FoldwiseError("--loss lenet needs distances as outputs, which only lenet5 has. Choose cross-entropy.")
    if options.train_prototypes and name != "lenet5":
        raise FoldwiseError("Only lenet5 has prototypes. Leave out --train-prototypes.")


def _read_recipe(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise FoldwiseError(f"{path}: cannot be read as a recipe ({error}). Give a TOML file in UTF-8.") from error
    own = (it for it in fields(TrainingOptions) if it.name != "recipe")
    types = {it.name: Path if it.type is File else get_args(it.type)[0] for it in own}
    given: dict[str, Any] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in types:
            close = difflib.get_close_matches(name, types, n=1)
            remedy = f'Did you mean "{close[0]}"?' if close else f"Choose from {', '.join(types)}."
            raise FoldwiseError(f'{path}: there is no setting "{key}". {remedy}')
        kind = str if types[name] is Path else types[name]
        is_list = getattr(TrainingOptions, name) == ()
        values = value if is_list and isinstance(value, list) else [value]
        if not all(type(it) is kind or (kind is float and type(it) is int) for it in values):
            raise FoldwiseError(f"{path}: {key} is {value!r}. Give {_TYPE_NAMES[kind]}.")
        if is_list:
            given[name] = tuple(values)
        else:
            given[name] = path.parent / value if types[name] is Path else kind(value)
    return given

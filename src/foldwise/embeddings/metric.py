"""The metric network of DML-GMM, as a scikit-learn transformer."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from foldwise.arrays import Array, Floats
from foldwise.errors import FoldwiseError
from foldwise.extras import require_torch
from foldwise.options.training import TrainingOptions

RATE_ON_ONE_FEATURE = 0.05


class MetricNetwork(TransformerMixin, BaseEstimator):
    """Two dense layers trained to tell the classes apart. `transform` gives the first layer's output.

    It learns from every label that it is given, so it may choose folds but must never feed a model that they test.

    Parameters
    ----------
    network : None to train on a feature matrix. Or a backbone's name, such as "conv6" or "resnet50", to train end to
        end on uint8 pixels of the shape (samples, views, *size, channels).
    loss : "centre", "cross-entropy" or "triplet".
    metric_weight : λ, the weight of the centre or triplet term. None takes the loss's own.
    pretrained : whether the backbone starts from published weights. None takes them where there are any.
    """

    def __init__(
        self,
        network: str | None = None,
        *,
        loss: str = "centre",
        epochs: int = 50,
        embedding_size: int = 16,
        metric_weight: float | None = None,
        pretrained: bool | None = None,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.network = network
        self.loss = loss
        self.epochs = epochs
        self.embedding_size = embedding_size
        self.metric_weight = metric_weight
        self.pretrained = pretrained
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "MetricNetwork":
        require_torch("The metric network of the --dml options")
        from foldwise.networks.catalogue import build_network
        from foldwise.networks.contract import Blueprint, Network
        from foldwise.networks.small import dense_network
        from foldwise.networks.training.devices import pick_device
        from foldwise.networks.training.loop import Examples, train
        from foldwise.networks.training.presets import resolve
        from foldwise.networks.training.recipe import Recipe

        inputs = self._inputs(X)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if self.network is None:
            # Adam moves every weight at the same pace, so a wide layer needs a lower rate than a narrow one.
            rate = RATE_ON_ONE_FEATURE / inputs.shape[1] ** 0.5
            recipe, pretrained = Recipe(batch_size=128, learning_rate=rate), False
        else:
            settings = resolve(self.network, TrainingOptions(pretrained=self.pretrained))
            recipe, pretrained = settings.recipe_for(len(inputs)), settings.pretrained

        def build() -> Network:
            if self.network is None:
                return dense_network(inputs.shape[1], len(self.classes_), self.embedding_size)
            size, channels, classes = inputs.shape[2:-1], inputs.shape[-1], tuple(map(str, self.classes_))
            blueprint = Blueprint(self.network, size, channels, classes, self.embedding_size, pretrained=pretrained)
            return build_network(blueprint)

        self.classifier_ = train(
            build,
            inputs,
            Examples(np.arange(len(inputs)), labels),
            replace(recipe, loss=self.loss, epochs=self.epochs, metric_weight=self.metric_weight, patience=None),
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            device=pick_device(self.device),
            title="Training the metric network",
        ).classifier
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.classifier_.embeddings(self._inputs(X))

    def _inputs(self, X: Any) -> Array:
        if self.network is None:
            return check_array(X, dtype=np.float32)
        pixels = np.asarray(X)
        if pixels.dtype != np.uint8 or pixels.ndim not in (5, 6):
            raise FoldwiseError(
                f"{self.network} trains on uint8 pixels of the shape (samples, views, *size, channels), but X is "
                f"{pixels.dtype} {pixels.shape}. For colour pictures pass X[:, None]; for features, drop `network`."
            )
        return pixels

"""The two dense layers of distance metric learning: the first gives the embedding, the second the class scores."""

from collections import OrderedDict

from torch import nn

from foldwise.networks.contract import Network


def embedding_head(embedding_size: int, n_classes: int) -> nn.Module:
    # The embedding is read before the ReLU, since a spike at zero would not suit a Gaussian mixture.
    # The leak keeps a narrow embedding from dying as the centre loss shrinks it.
    return nn.Sequential(OrderedDict(relu=nn.LeakyReLU(0.1), output=nn.Linear(embedding_size, n_classes)))


def dense_network(n_features: int, n_classes: int, embedding_size: int, backbone: Network | None = None) -> Network:
    """The two layers on a feature matrix, or on top of `backbone`'s embedding."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(backbone=backbone.body) if backbone else OrderedDict()
    layers["embedding"] = nn.Linear(n_features, embedding_size)
    head = embedding_head(embedding_size, n_classes)
    if backbone is None:
        return Network(nn.Sequential(layers), head)
    return Network(nn.Sequential(layers), head, backbone.scaling, channels_last=backbone.channels_last)

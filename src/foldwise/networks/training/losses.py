"""Losses. Each gives one value a sample, which the loop weighs by class and averages."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class TrainingLoss(nn.Module):
    """Cross-entropy, which the other losses extend or replace."""

    usual_metric_weight = 0.0

    def __init__(self, n_classes: int, embedding_size: int, metric_weight: float | None = None) -> None:
        super().__init__()
        self.metric_weight = self.usual_metric_weight if metric_weight is None else metric_weight

    def forward(self, logits: Tensor, embedding: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(logits, labels, reduction="none")


class BinaryLoss(TrainingLoss):
    """Binary cross-entropy on the log-odds of two classes, or on each of more classes against the rest."""

    def forward(self, logits: Tensor, embedding: Tensor, labels: Tensor) -> Tensor:
        if logits.shape[1] == 2:
            return super().forward(logits, embedding, labels)  # the same function, for two classes
        truth = functional.one_hot(labels, logits.shape[1]).to(logits.dtype)
        return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(dim=1)


class LeNetLoss(TrainingLoss):
    """y_correct + log(e^−j + Σ e^−y), where the distances y are minus the logits."""

    j = 1.0

    def forward(self, logits: Tensor, embedding: Tensor, labels: Tensor) -> Tensor:
        # That is cross-entropy with one more class, which is never right and whose logit is always −j.
        return super().forward(functional.pad(logits, (0, 1), value=-self.j), embedding, labels)


class CentreLoss(TrainingLoss):
    """Cross-entropy plus λ times the squared distance from the embedding to its class's learnt centre."""

    usual_metric_weight = 0.01
    centre_rate = 0.5
    centres: Tensor

    def __init__(self, n_classes: int, embedding_size: int, metric_weight: float | None = None) -> None:
        super().__init__(n_classes, embedding_size, metric_weight)
        self.register_buffer("centres", torch.zeros(n_classes, embedding_size))

    def forward(self, logits: Tensor, embedding: Tensor, labels: Tensor) -> Tensor:
        offsets = embedding - self.centres[labels]
        if self.training:
            # Centres take their own steps: at the network's learning rate they would trail far behind their classes.
            members = functional.one_hot(labels, len(self.centres)).T.to(offsets.dtype)
            self.centres += self.centre_rate * (members @ offsets.detach()) / (1 + members.sum(dim=1, keepdim=True))
        return super().forward(logits, embedding, labels) + self.metric_weight * offsets.square().sum(dim=1)


class TripletLoss(TrainingLoss):
    """Cross-entropy plus λ times the triplet hinge, on squared distances between unit-length embeddings."""

    usual_metric_weight = 1.0
    margin = 0.5

    def forward(self, logits: Tensor, embedding: Tensor, labels: Tensor) -> Tensor:
        directions = functional.normalize(embedding, dim=1)
        distances = 2 - 2 * directions @ directions.T
        same = labels.unsqueeze(1) == labels
        # Each anchor's positive is the next of its class in the shuffled batch, and every other class is a negative.
        # Mining the hardest instead would seek out wrong labels.
        positions = torch.arange(len(labels), device=labels.device)
        ahead = (positions - positions.unsqueeze(1) - 1) % len(labels)
        positive = ahead.masked_fill(~same, len(labels)).argmin(dim=1)
        counted = ~same & (positive != positions).unsqueeze(1)
        hinges = functional.relu(distances[positions, positive].unsqueeze(1) - distances + self.margin)
        triplet = (hinges * counted).sum(dim=1) / counted.sum(dim=1).clamp(min=1)
        return super().forward(logits, embedding, labels) + self.metric_weight * triplet


class FindingsLoss(TrainingLoss):
    """Binary cross-entropy on each finding that is known. The labels are `Target.design`: 0 or 1, less the share."""

    def forward(self, logits: Tensor, embedding: Tensor, labels: Tensor) -> Tensor:
        centred = labels.nan_to_num()
        present = (centred > 0).to(logits.dtype)
        # Starting from each finding's share saves the epochs that it takes to learn that most are absent.
        losses = functional.binary_cross_entropy_with_logits(
            logits + (present - centred).logit(1e-4), present, reduction="none"
        )
        return (losses * (centred != 0)).sum(dim=1)


class SquaredLoss(TrainingLoss):
    def forward(self, logits: Tensor, embedding: Tensor, labels: Tensor) -> Tensor:
        return (logits - labels).square().sum(dim=1)


# For targets other than classes, by their link: the loss's name in the plan, and the loss.
LINK_LOSSES = {"sigmoid": ("binary cross-entropy", FindingsLoss), "identity": ("squared error", SquaredLoss)}
LOSSES: dict[str, type[TrainingLoss]] = {
    "cross-entropy": TrainingLoss,
    "binary": BinaryLoss,
    "centre": CentreLoss,
    "triplet": TripletLoss,
    "lenet": LeNetLoss,
}

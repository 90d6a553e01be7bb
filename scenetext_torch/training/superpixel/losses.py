"""The loss of the superpixel CRF, over a crop's three hypotheses."""

from torch import Tensor

from scenetext_torch.crf import Schedule, log_partition, marginal_loss
from scenetext_torch.crf.losses import clamped_log_partition
from scenetext_torch.superpixel.colours import HYPOTHESES
from scenetext_torch.superpixel.potentials import SuperpixelPotentials
from scenetext_torch.training.superpixel.data import LabelledCrops


def crop_losses(
    potentials: SuperpixelPotentials, crops: LabelledCrops, loss: str, schedule: Schedule
) -> Tensor:
    """B: the loss of the true labels under the true hypothesis, plus that of choosing it.

    The background's colour gives a tidy labelling too, so the choice must be learned. With the
    likelihood, the sum is the paper's loss normalised over all three hypotheses.
    """
    features, true = crops.features, crops.hypothesis[None]
    log_z = log_partition(potentials(features), schedule).view(HYPOTHESES, -1)
    field = potentials(features.under(true))
    if loss == "likelihood":
        return log_z.logsumexp(0) - clamped_log_partition(field, crops.labels, schedule)
    labelling = marginal_loss(field, crops.labels, schedule)
    return labelling - log_z.log_softmax(0).gather(0, true)[0]

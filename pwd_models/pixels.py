"""What happens to pixels before a network sees them, the same in training and in prediction."""

from torch import Tensor, nn

from pwd_models.architecture import Architecture
from pwd_models.network import Network

_BLACK = 0.02
MEAN_STRIDE = 4


def as_float(images: Tensor) -> Tensor:
    """From uint8 (B, H, W, 3) to (B, 3, H, W) between 0 and 1."""
    return images.permute(0, 3, 1, 2).float() / 255


def rescale(images: Tensor, scale: float) -> Tensor:
    """Resize float (B, 3, H, W) images so that a point x lands exactly on x * scale.

    Pooling first stands in for an antialiased resize, which not every runtime has.
    """
    pool = int(1 / scale + 1e-6)
    if pool > 1:
        images = nn.functional.avg_pool2d(images, pool, ceil_mode=True)
        scale *= pool
    if abs(scale - 1) > 1e-6:
        images = nn.functional.interpolate(images, scale_factor=scale, mode="bilinear")
    return images


def mean_colour(images: Tensor) -> Tensor:
    """Each image's mean as (B, 3, 1, 1), from a grid of its pixels."""
    return ground_mean(images[:, :, ::MEAN_STRIDE, ::MEAN_STRIDE])


def ground_mean(pixels: Tensor) -> Tensor:
    """The mean of all (B, 3, H, W) pixels but the black ones, which are nodata."""
    ground = (pixels.amax(1, keepdim=True) > _BLACK).float()
    return (pixels * ground).mean((2, 3), keepdim=True) / ground.mean((2, 3), keepdim=True).clamp(min=1e-6)


def prepare(images: Tensor, means: Tensor, network: Network, architecture: Architecture) -> Tensor:
    """Normalise for the backbone, and bring out how a crown's colour differs from the canopy around it.

    Light and white balance change from flight to flight by more than a sick crown differs from a healthy one, and
    a forest has far less colour than the photos that backbones are pretrained on.
    """
    x = network.normalise(images) - architecture.centring * network.normalise(means)
    grey = x.mean(1, keepdim=True)
    return grey + (x - grey) * architecture.chroma_gain

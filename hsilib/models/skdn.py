"""SKDN: pixel shuffling and a two-branch loss (Yang et al., Remote Sensing 15(16), 4078, 2023; doi:10.3390/rs15164078).

It is a way to train any patch network: `skdn_ssftt` wraps `ssftt`. The paper and its released code
(`Candy-CY/Random_Shuffling_Data_for_Hyperspectral_Image_Classification_with_SKDN`) disagree, so `reading` chooses:

    reading          networks   labels on the original scene   labels on the shuffled scene
    literal          two        T                              T, moved with its pixels
    released         one        T                              T', a second draw, mostly of test pixels
    leak_free        one        T                              T, moved
    plain_original   one        T
    plain_shuffled   one                                       T, moved
    equal_budget     one                                       T and T', moved

Stated: Eq. 1 and its weights, two separate networks. Taken from the code: what is shuffled, the second draw, one
shared network. Ours: `leak_free` and the three controls.
"""

from dataclasses import dataclass, replace
from typing import Literal

from torch import Tensor

from hsilib.errors import InputError
from hsilib.models.registry import Method

REVISION = 1


@dataclass(frozen=True)
class Config:
    reading: Literal["literal", "released", "leak_free", "plain_original", "plain_shuffled", "equal_budget"] = (
        "leak_free"
    )
    shuffle: float = 20.0  # percentage of the pixels that change places
    skip_idle: bool = False  # `released` without the forward passes that reach neither a gradient nor the result

    def __post_init__(self) -> None:
        if self.shuffle > 100:
            raise InputError(f"shuffle is {self.shuffle:g}. Give a percentage from 0 to 100.")

    @property
    def two_branches(self) -> bool:
        return self.reading in ("literal", "released", "leak_free")

    @property
    def second_draw(self) -> bool:
        """Whether it trains on T', and so on labels from outside the training set."""
        return self.reading in ("released", "equal_budget")

    def fused_loss(self, original: Tensor, shuffled: Tensor) -> Tensor:
        # Eq. 1: L = alpha * CE(original) + beta * CE(shuffled). The text halves alpha at ratio 0; the code does not.
        alpha = 0.5 if self.shuffle == 0 and self.reading != "released" else 1.0
        return alpha * original + 0.5 * shuffled


def wrap(backbone: Method) -> Method:
    """`backbone`, trained the SKDN way."""
    return replace(
        backbone,
        name=f"skdn_{backbone.name}",
        title=f"SKDN({backbone.title})",
        wrapper=Config(),
        revision=backbone.revision and 1000 * REVISION + backbone.revision,
    )

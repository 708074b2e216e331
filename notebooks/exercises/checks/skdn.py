"""Checks for skdn.ipynb."""

import numpy as np
import torch
from torch.distributions import Categorical, kl_divergence

from .feedback import Answer, check, close, compare, require, require_shape


@check
def shuffle_scene(answer: Answer) -> None:
    labels = np.arange(1200).reshape(30, 40)  # every pixel has a label of its own, which its spectrum repeats
    cube = labels[..., None] + np.array([0.1, 0.2, 0.3])
    for ratio in (0.0, 0.25, 1.0):
        result = answer(cube, labels, ratio, np.random.default_rng(0))
        require(len(result) == 2, "Return two arrays: the cube and the labels.")
        new_cube, new_labels = result
        require_shape(new_cube, cube.shape)
        require_shape(new_labels, labels.shape)
        complete = len(np.unique(new_labels)) == labels.size
        require(complete, "Some pixels are lost and others doubled. The chosen pixels must swap among themselves.")
        together = close(new_cube, new_labels[..., None] + cube[0, 0])
        require(together, "Spectra and labels have come apart. Move both with the same permutation.")
        moved = new_labels != labels
        require(abs(moved.mean() - ratio) < 0.01, f"At a ratio of {ratio}, {moved.mean():.0%} of the pixels moved.")
        require(moved.any(axis=1).all() or not ratio, "Some rows are untouched. Choose from the whole scene.")


@check
def leaked(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    origin, first, second = rng.permutation(200), rng.permutation(200)[:50], rng.permutation(200)[:70]
    home, taken = dict(enumerate(origin.tolist())), set(first.tolist())
    away = {pixel: position for position, pixel in home.items()}
    expected = [pixel for pixel in range(200) if pixel not in taken and away[pixel] in second]
    mistakes = {
        "`second` holds positions in the shuffled scene. Find out which pixels lie there.": np.setdiff1d(second, first),
        "You follow the shuffle the wrong way. `origin[i]` is where the pixel now at i came from.": [
            pixel for pixel in range(200) if pixel not in taken and home[pixel] in second
        ],
        "A pixel that is in `first` was a training pixel anyway, so it is no leak.": [
            pixel for pixel in range(200) if away[pixel] in second
        ],
    }
    result = sorted(answer(first, second, origin))
    compare(result, expected, "Return positions in the original scene.", mistakes)


@check
def adam(answer: Answer) -> None:
    def by_torch(gradients: np.ndarray, eps: float) -> torch.Tensor:
        weight = torch.zeros((), dtype=torch.float64)
        optimiser = torch.optim.Adam([weight], lr=0.1, eps=eps)
        for gradient in torch.tensor(gradients):
            weight.grad = gradient
            optimiser.step()
        return weight

    mistakes = {
        "The weight climbs. Step against the gradient.": 0.1,
        "The first step is too long. m and v start at 0, and the hats correct for that.": -0.1 * 0.1 / 0.001**0.5,
        "The step depends on the gradient's size. v is a mean square: is a root missing?": -0.1 / 4,
    }
    compare(answer(np.array([4.0]), 0.1, 1e-8), -0.1, "One step should move the weight by `lr`, with t = 1.", mistakes)
    gradients = np.random.default_rng(0).normal(size=12)
    hint = "The first step is right, but not the later ones. Carry m and v on without their hats."
    compare(answer(gradients, 0.1, 1e-8), by_torch(gradients, 1e-8), hint, {})
    compare(answer(gradients, 0.1, 0.5), by_torch(gradients, 0.5), "Add `eps` after taking the root.", {})


@check
def distillation_loss(answer: Answer) -> None:
    generator = torch.Generator().manual_seed(0)
    student, teacher = ((3 * torch.randn(5, 4, generator=generator)).requires_grad_() for _ in range(2))
    p, q = Categorical(logits=teacher / 3), Categorical(logits=student / 3)
    expected = 9 * kl_divergence(p, q).mean()
    mistakes = {
        "The divergence is reversed. The teacher's probabilities weight the sum.": 9 * kl_divergence(q, p).mean(),
        "The factor in front of the sum is missing.": expected / 9,
        "You add up over the samples. Take their mean.": expected * 5,
        "You average over the classes too. Sum over classes, and average over samples.": expected / 4,
    }
    result = answer(student, teacher, 3.0)
    compare(result, expected, "Divide both sets of scores by the temperature before the softmax.", mistakes)
    require(getattr(result, "requires_grad", False), "The value is right, but no gradient can reach the student.")
    result.backward()
    require(teacher.grad is None, "The value is right, but the teacher would learn from the student. Cut its gradient.")

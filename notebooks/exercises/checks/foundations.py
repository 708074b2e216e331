"""Checks for foundations.ipynb."""

import numpy as np
from scipy import ndimage
from sklearn import metrics
from sklearn.decomposition import PCA

from .feedback import Answer, check, close, compare, require, require_mask, require_shape


@check
def mean_spectra(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    cube, labels = rng.random((8, 9, 6)), rng.choice([0, 2, 5, 7], (8, 9))
    means = np.transpose([ndimage.mean(band, labels, [0, 2, 5, 7]) for band in np.moveaxis(cube, 2, 0)])
    result = answer(cube, labels)
    require(np.shape(result)[:1] != (7,), "The ids here are 2, 5 and 7. Do not assume that they run from 1 to K.")
    mistakes = {
        "There is one row too many. Label 0 means unlabelled, and is not a class.": means,
        "You have one number per class. Average over the pixels only, and keep the bands.": means[1:].mean(axis=1),
        "Rows and columns are swapped. Each row is one class.": means[1:].T,
    }
    compare(result, means[1:], "Each row is the mean over one class's pixels, lowest id first.", mistakes)


@check
def whiten(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    spectra = 50 + rng.normal(size=(600, 6)) * [9, 6, 4, 3, 2, 1] @ np.linalg.qr(rng.normal(size=(6, 6)))[0]
    pca = PCA().fit(spectra)
    result = answer(spectra, 3)
    require_shape(result, (600, 3), "There is a row per spectrum and a column per component.")
    require(close(result.mean(axis=0), np.zeros(3)), "The components are not centred. Subtract each band's mean first.")
    likeness = np.abs(np.corrcoef(result, pca.transform(spectra), rowvar=False)[:3, 3:])
    require(likeness[:, 3:].max(axis=1).min() < 0.999, "These components vary least. In which order does `eigh` sort?")
    require(likeness.diagonal().min() > 0.999, "Wrong directions or order. The eigenvectors are columns, not rows.")
    variance = result.var(axis=0, ddof=1)
    require(not close(variance, 1 / pca.explained_variance_[:3], 0.01), "You divide by a variance, which is a square.")
    require(close(variance, np.ones(3), 0.01), f"The directions are right, but the variances are {variance.round(2)}.")


@check
def cut_patch(answer: Answer) -> None:
    cube = 1 + np.random.default_rng(0).random((12, 14, 3))

    def centred_on(row: int, column: int, side: int) -> np.ndarray:
        return ndimage.shift(cube, (side // 2 - row, side // 2 - column, 0), order=0)[:side, :side]

    for side in (5, 3):
        mistakes = {
            "Rows and columns are swapped.": centred_on(7, 5, side),
            "The patch is off centre. Padding moves every pixel: where is yours afterwards?": centred_on(
                5 - side // 2, 7 - side // 2, side
            ),
        }
        result = answer(cube, 5, 7, side)
        require(np.shape(result)[2:] != (2 + side,), "The bands were padded too. Pad only the rows and the columns.")
        compare(result, centred_on(5, 7, side), "The pixel must lie in the middle of its patch.", mistakes)
    for row, column in ((0, 1), (11, 13)):
        hint = "It works inside the scene, but not at the border. Whatever lies outside must be zero."
        compare(answer(cube, row, column, 5), centred_on(row, column, 5), hint, {})


@check
def draw_training(answer: Answer) -> None:
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 3, 4], [43, 50, 20, 7])).reshape(10, 12)
    masks = [answer(labels, 8, np.random.default_rng(seed)) for seed in range(10)]
    for mask in masks:
        require_mask(mask, labels.shape)
        require(not mask[labels == 0].any(), "Some training pixels are unlabelled. Label 0 is not a class.")
        large, middle, small = (mask[labels == class_id].sum() for class_id in (1, 3, 4))
        require(min(large, middle) >= 8, "A large class has too few pixels. Can your draw pick the same one twice?")
        require(max(large, middle) == 8, "A large class has more than `per_class` pixels.")
        require(small == 3, f"A class of 7 pixels gives {small} to training. It should give half, rounded down.")
    require((masks[0] != masks[1]).any(), "Two seeds give the same split. Draw the pixels with `rng`.")
    again = answer(labels, 8, np.random.default_rng(0))
    require((masks[0] == again).all(), "One seed gives two different splits. Take all randomness from `rng`.")


@check
def confusion_matrix(answer: Answer) -> None:
    truth, predicted = np.random.default_rng(0).choice([1, 2, 4], (2, 60))
    expected = metrics.confusion_matrix(truth, predicted, labels=[1, 2, 3, 4, 5])
    mistakes = {
        "The matrix is transposed. The true class picks the row.": expected.T,
        "No cell is above 1. With array indices, `+= 1` counts a repeated pair only once.": expected > 0,
        "Everything is one place too far. Class 1 belongs in row 0.": np.roll(expected, (1, 1), (0, 1)),
    }
    hint = "Every pixel adds 1 to one cell, and a class without pixels keeps its row of zeros."
    compare(answer(truth, predicted, 5), expected, hint, mistakes)

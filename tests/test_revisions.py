"""A record is never stale: what a method computes cannot change without a new revision.

After raising a method's revision, or adding a method, run this file with Python to add its numbers. Numbers that are
already there are never replaced. A change to a split or to the preprocessing needs a new revision of every method.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from hsilib import load_scene
from hsilib.datasets import Blocks, Compact, CropSplit, Fields, PerClass, RandomShare, Shuffle, Validation
from hsilib.datasets.patches import Patches, pad
from hsilib.datasets.preprocessing import fit_projection
from hsilib.datasets.scene import digest
from hsilib.models import View, get_method, list_methods

FILE = Path(__file__).parent / "data/revisions.json"


@cache
def splits():
    scene = load_scene("indian_pines")
    kinds = [
        RandomShare(5),
        RandomShare(5, "total"),
        PerClass(50),
        Compact(10, 4),
        Blocks(10, 4),
        Validation(PerClass(50)),
    ]
    masks = [mask for split in kinds for mask in vars(split.draw(scene, 1)).values()]
    crops = [
        CropSplit(by, keep_largest=True).cut(Fields("indian_pines", (2, 11)).images(7), 7, 1)
        for by in ("random", "by_source")
    ]
    arrays = [*masks, Shuffle((145, 145), 20, 1).origin, *(part for cut in crops for part in (cut.places, cut.train))]
    return scene, digest(*(array.astype(np.int64) for array in arrays))


def fingerprint(name):
    scene, indices = splits()
    method = get_method(name, **get_method(name).quick)
    inputs, cube, labels = method.inputs, scene.cube[:40, :40], scene.labels[:40, :40]
    image, valid = fit_projection([cube], inputs.components, inputs.mnf, inputs.scaling)(cube)
    known = np.unique(labels, return_inverse=True)[1] * (np.arange(1600).reshape(40, 40) % 7 == 0)
    view = View(image, valid, known, known > 0)
    torch.manual_seed(0)
    if method.kind == "patch":
        patches = Patches(torch.from_numpy(pad(image, inputs.patch, inputs.padding)), inputs.patch)
        outputs = method.build(image.shape[2], inputs.patch, 3).eval()(patches(torch.tensor([0, 820]))).detach()
    elif method.kind == "graph":
        network = method.build(image.shape[2], int(known.max()))
        network.connect(view)
        outputs = network.eval()(torch.from_numpy(image))[[0, 820], :3].detach()
    else:
        estimator = method.build(0)
        estimator.fit([view])
        outputs = estimator.features(view)[5, ::40] if hasattr(estimator, "features") else np.zeros(0)
    numbers = [*image[3, 5, :3].tolist(), *outputs.flatten().tolist()]
    return f"{name} {method.revision}", {"splits": indices, "numbers": [float(f"{n:.5g}") for n in numbers]}


@pytest.mark.parametrize("name", list_methods())
def test_a_revision_keeps_its_results(name):
    key, now = fingerprint(name)
    known = json.loads(FILE.read_text())
    assert key in known, "a new revision: run python tests/test_revisions.py"
    assert now["splits"] == known[key]["splits"], "the splits changed: raise every revision"
    assert now["numbers"] == pytest.approx(known[key]["numbers"], rel=5e-3, abs=5e-4), f"raise the revision of {name}"


if __name__ == "__main__":
    entries = dict(map(fingerprint, list_methods())) | (json.loads(FILE.read_text()) if FILE.exists() else {})
    FILE.write_text(
        "{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(entries[key])}" for key in sorted(entries)) + "\n}\n"
    )

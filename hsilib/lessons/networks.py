"""Looking inside a network: its code, its shapes and its trained weights."""

import inspect
import json
import textwrap
from typing import Any

import pandas as pd
import torch
from IPython.display import Markdown, display
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from hsilib.datasets import Scene
from hsilib.datasets.patches import Patches
from hsilib.datasets.preprocessing import blocks, fit_projection
from hsilib.models import create_model, get_method
from hsilib.training.hardware import Hardware
from hsilib.training.patch_networks import cut
from hsilib.workspace import Workspace


def show_source(*objects: Any) -> None:
    """The library's own code, so that a lesson cannot drift from it."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(item)).rstrip() for item in objects)
    display(Markdown(f"```python\n{code}\n```"))


def shapes(network: nn.Module, batch: Tensor) -> pd.DataFrame:
    """The output shape of one sample and the number of parameters, for each part of `network` in the order it runs."""
    rows = [("input", " × ".join(map(str, batch.shape[1:])), 0)]

    def note(name: str, part: nn.Module) -> Any:
        size = sum(parameter.numel() for parameter in part.parameters())
        return part.register_forward_hook(lambda _, __, y: rows.append((name, " × ".join(map(str, y.shape[1:])), size)))

    hooks = [note(name, part) for name, part in network.named_children()]
    with torch.no_grad():
        network.eval()(batch)
    for hook in hooks:
        hook.remove()
    return pd.DataFrame(rows, columns=["part", "output", "parameters"])


def trained(method: str, scene: Scene) -> tuple[Any, Patches]:
    """The network that `tools/make_weights.py` trained on Indian Pines, and the patches that it reads."""
    path = Workspace.current().weights / f"{method}.safetensors"
    with safe_open(path, "pt") as file:
        settings = json.loads((file.metadata() or {}).get("run", "{}")).get("settings", {})
    inputs = get_method(method, **settings).inputs
    image, _ = fit_projection(blocks(scene.cube), inputs.components, inputs.mnf, inputs.scaling)(scene.cube)
    network = create_model(method, bands=image.shape[2], classes=len(scene.class_names), **settings)
    network.load_state_dict(load_file(path))
    return network.eval().requires_grad_(False), cut(image, inputs, Hardware())

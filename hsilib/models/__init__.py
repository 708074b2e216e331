"""One file per method, and the registry that lists them."""

from hsilib.models.registry import create_model, get_method, list_methods, register
from hsilib.training.method import Method, View
from hsilib.training.patch_networks import after_training
from hsilib.training.settings import Inputs, Training

__all__ = [
    "Inputs",
    "Method",
    "Training",
    "View",
    "after_training",
    "create_model",
    "get_method",
    "list_methods",
    "register",
]

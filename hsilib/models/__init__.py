"""One file per method, and the registry that lists them."""

from hsilib.models.registry import Method, View, create_model, get_method, list_methods, register
from hsilib.models.settings import Inputs, Training

__all__ = ["Inputs", "Method", "Training", "View", "create_model", "get_method", "list_methods", "register"]

"""Calling a student's function, and saying what is wrong with its result."""

from collections.abc import Callable, Mapping
from traceback import extract_tb
from typing import Any

import numpy as np

Answer = Callable[..., Any]


class NotYet(AssertionError):
    """The answer is missing or wrong."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would bury the hint under the check's own code."""
        return [f"Not yet. {self}"]


def check(test: Callable[[Answer], None]) -> Callable[[Answer], None]:
    """Add what every check needs: a blank, a missing `return` and a changed argument each get their own hint."""

    def run(answer: Answer) -> None:
        def call(*arguments: Any) -> Any:
            arrays = [(argument, as_array(argument).copy()) for argument in arguments if hasattr(argument, "shape")]
            try:
                result = answer(*arguments)
            except NotImplementedError:
                raise NotYet("Replace the `raise` line with your code, run that cell, then run this one.") from None
            except Exception as error:
                raise NotYet(_crash(error, answer, [before.shape for _, before in arrays])) from error
            require(result is not None, "Your function gives None. Is a `return` missing?")
            unchanged = all(np.array_equal(as_array(now), before) for now, before in arrays)
            require(unchanged, "Your function changes an array that it was given. Work on a copy.")
            return result

        test(call)
        print("Correct.")

    return run


def _crash(error: Exception, answer: Answer, shapes: list[tuple[int, ...]]) -> str:
    own = [frame.line for frame in extract_tb(error.__traceback__) if frame.name == getattr(answer, "__name__", "")]
    where = f" at `{own[-1]}`" if own and own[-1] else ""
    message = f"Your function stopped{where} with {type(error).__name__}: {error}"
    if shapes:
        message += f"\nIt was given arrays of the shapes {', '.join(map(str, shapes))}. Check yours line by line."
    return message


def as_array(value: Any) -> np.ndarray:
    return np.asarray(value.detach() if hasattr(value, "detach") else value)


def require(condition: Any, hint: str) -> None:
    if not condition:
        raise NotYet(hint)


def close(first: Any, second: Any, tolerance: float = 1e-5) -> bool:
    first, second = as_array(first), as_array(second)
    return first.shape == second.shape and np.allclose(first, second, rtol=tolerance, atol=tolerance)


def require_shape(result: Any, shape: tuple[int, ...], hint: str = "") -> None:
    found = as_array(result).shape
    require(found == shape, f"The result has the shape {found}, where {shape} is expected. {hint}".strip())


def require_mask(result: Any, shape: tuple[int, ...]) -> None:
    require_shape(result, shape)
    require(as_array(result).dtype == bool, "Return a Boolean array. Numbers would be taken for positions in an index.")


def compare(result: Any, expected: Any, hint: str, mistakes: Mapping[str, Any], tolerance: float = 1e-5) -> None:
    """`mistakes` maps a hint to the result of the mistake that it describes. Any other wrong result gets `hint`."""
    if close(result, expected, tolerance):
        is_list = isinstance(result, list) and isinstance(expected, np.ndarray)
        require(not is_list, "The values are right. Return them as an array, not a list.")
        return
    for diagnosis, wrong in mistakes.items():
        require(not close(result, wrong, tolerance), diagnosis)
    require_shape(result, as_array(expected).shape, hint)
    raise NotYet(f"The result is not the expected one. {hint}")

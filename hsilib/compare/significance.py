"""Whether two methods differ: over the seeds, and on the test pixels of one seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from scipy.special import bdtr

from hsilib.errors import InputError
from hsilib.runs import VERDICTS, Record, paired, verdict
from hsilib.runs.statistics import METRIC_NAMES

FINDINGS = VERDICTS | {"holds": "a gain", "contradicted": "a loss"}


@dataclass(frozen=True)
class McNemar:
    """The test pixels that only the first method gets right, and those that only the second does."""

    first: int
    second: int

    @classmethod
    def of(cls, first: Record, second: Record) -> "McNemar":
        one, other = first.predictions["original"], second.predictions["original"]
        if first.labels.shape != second.labels.shape or (first.labels != second.labels).any():
            raise InputError("These records are of different scenes. Give two runs with one scene, split and seed.")
        right, also = ((answer.labels == first.labels)[one.test & other.test] for answer in (one, other))
        return cls(int((right & ~also).sum()), int((also & ~right).sum()))

    @property
    def z(self) -> float:
        """As remote sensing reports it: beyond 1.96 either way, the methods differ at the 5% level."""
        return (self.first - self.second) / max(1, self.first + self.second) ** 0.5

    @property
    def p(self) -> float:
        """Exact and two-sided: the chance of so uneven a count, if each pixel were the toss of a fair coin."""
        return min(1.0, 2 * float(bdtr(min(self.first, self.second), self.first + self.second, 0.5)))


def differences(results: pd.DataFrame, own: Sequence[str]) -> pd.DataFrame:
    """Each own method minus each other one, with the paired 95% interval."""
    rows = []
    for names, ours, theirs in _pairs(results, own):
        for metric in ("oa", "aa", "kappa"):
            gain = paired(ours, theirs, metric)
            numbers = {"difference": gain.mean, "from": gain.low, "to": gain.high}
            rows.append(names | {"score": METRIC_NAMES[metric]} | numbers | {"finding": FINDINGS[verdict(gain)]})
    return pd.DataFrame(rows)


def mcnemar_tests(results: pd.DataFrame, own: Sequence[str]) -> pd.DataFrame:
    """One test for each seed. Seeds share most of their test pixels, so their counts must not be added up."""
    rows = []
    for names, ours, theirs in _pairs(results, own):
        for seed, first, second in zip(ours["seed"], ours["record"], theirs["record"], strict=True):
            test = McNemar.of(first, second)
            counts = {"only it is right": test.first, "only the other is right": test.second, "z": test.z}
            rows.append(names | {"seed": seed} | counts | {"p": f"{test.p:.2g}" if test.p > 1e-300 else "< 1e-300"})
    return pd.DataFrame(rows)


def _pairs(results: pd.DataFrame, own: Sequence[str]) -> Iterator[tuple[dict[str, object], pd.DataFrame, pd.DataFrame]]:
    groups = {name: rows.sort_values("seed") for name, rows in results.groupby("method", sort=False)}
    for number, name in enumerate(own):
        for other, theirs in groups.items():
            if other not in own[: number + 1]:
                ours = groups[name]
                yield {"method": ours["label"].iloc[0], "against": theirs["label"].iloc[0]}, ours, theirs

"""Train DACINet with the tuned and the plain layers on the same seeds, and print the overall accuracy of each."""

import argparse

import torch

from hsilib.datasets import RandomShare
from hsilib.runs import Run
from hsilib.runs.execute import execute
from hsilib.training.hardware import Hardware

BARE = {"flips": False, "schedule": None, "label_smoothing": 0}  # no training aids


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| Seed | Plain | Tuned |\n|---|---|---|")
    for seed in range(options.seeds):
        run = Run("indian_pines", RandomShare(5), "dacinet", seed, epochs=options.epochs, **BARE)
        plain, tuned = (execute(run, Hardware.detect(tuned=tuned))[0].confusion().oa for tuned in (False, True))
        print(f"| {seed} | {plain:.2f} | {tuned:.2f} |", flush=True)


if __name__ == "__main__":
    main()

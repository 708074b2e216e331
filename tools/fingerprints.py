"""Run this after editing a method, a split, the preprocessing or the training code, and after adding records.

If every probe gives the numbers that it gave before, the code as it is now may stand for the committed records, and its
fingerprints go into hsilib/fingerprint/known.txt. Settings that have no probe yet get one. Numbers are never replaced.
"""

import json
import sys

import probes
import torch

from hsilib import datasets, fingerprint
from hsilib.files import write
from hsilib.models import get_method, list_methods
from hsilib.runs.protocol import on_crops, on_scene, window


def present() -> fingerprint.Code:
    """The fingerprints of all that a built-in run can use."""
    public = [getattr(datasets, name) for name in datasets.__all__]
    splits = [item for item in public if isinstance(item, type) and issubclass(item, datasets.Split)]
    methods = [get_method(name) for name in [*list_methods(), "skdn_ssftt"]]
    shared = fingerprint.code_of(on_scene, on_crops, window, datasets.Fields, datasets.ImageFolder, *splits)
    return shared.union(*(method.code for method in methods if method.built_in))


def main() -> int:
    torch.set_num_threads(1)
    code = present()
    kept = {name: probe for name, probe in probes.stored().items() if probes.is_current(probe[0])}
    edited = sorted({line.split()[0] for line in fingerprint.unknown(code)})
    print(f"Edited or new: {', '.join(edited) or 'nothing'}.", flush=True)
    if changed := [case for case, before in kept.values() if not probes.agree(probes.numbers(case), before)]:
        print(f"{len(changed)} of {len(kept)} probes give other numbers, so nothing was written. The first ones:")
        print(*(f"  {json.dumps(case)}" for case in changed[:5]), sep="\n")
        print("Put the new behaviour behind a setting that is off by default, or raise the method's revision.")
        return 1
    new = {
        name: case for name, case in (probes.cases_of_methods() | probes.cases_of_records()).items() if name not in kept
    }
    every = kept | {name: (case, probes.numbers(case)) for name, case in new.items()}
    write(probes.FILE, "".join(json.dumps(every[name]) + "\n" for name in sorted(every)))
    write(fingerprint.TABLE, "".join(f"{line}\n" for line in sorted(code)))
    print(f"{len(kept)} probes agree, and {len(new)} are new. Commit {fingerprint.TABLE.name} and {probes.FILE.name}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())

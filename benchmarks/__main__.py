"""`python -m benchmarks [NAME...]` prints a Markdown table for each named benchmark, or for all of them."""

import argparse
import importlib
import pkgutil
from dataclasses import astuple
from pathlib import Path

FOLDERS = "accuracy", "papers", "components", "commands", "gpu"

available = {
    module.name: f"benchmarks.{folder}.{module.name}"
    for folder in FOLDERS
    for module in pkgutil.iter_modules([Path(__file__).parent / folder])
}
parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(available))
names = parser.parse_args().names or available
if unknown := sorted(set(names) - set(available)):
    parser.error(f"no benchmark '{unknown[0]}'")

for name in names:
    print(f"\n## {name}\n\n| | emotion | peer | ratio |\n|---|---|---|---|")
    for row in importlib.import_module(available[name]).run():
        print("|", " | ".join(astuple(row)), "|", flush=True)

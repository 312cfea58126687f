"""`python -m benchmarks [NAME...]` prints a Markdown table for each named benchmark, or for all of them."""

import argparse
import importlib
import pkgutil
from dataclasses import astuple

import benchmarks

available = [
    module.name
    for module in pkgutil.iter_modules(benchmarks.__path__)
    if not module.ispkg and module.name not in ("__main__", "harness")
]
parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(available))
names = parser.parse_args().names or available
if unknown := sorted(set(names) - set(available)):
    parser.error(f"no benchmark '{unknown[0]}'")

for name in names:
    print(f"\n## {name}\n\n| | emotion | peer | ratio |\n|---|---|---|---|")
    for row in importlib.import_module(f"benchmarks.{name}").run():
        print("|", " | ".join(astuple(row)), "|", flush=True)

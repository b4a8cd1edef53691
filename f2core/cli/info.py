"""Show the CPU, the GPUs and the built kernels, and why a backend is unavailable."""

import argparse
import json

from f2core.engine import system


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no options of its own."""


def run(options: argparse.Namespace) -> int:
    facts = system.info()
    if options.json:
        print(json.dumps(facts, indent=2))
        return 0
    cpu = facts["cpu"]
    print(f"f2core   {facts['version']}, backend {facts['backend']}")
    print(f"cpu      {cpu['name']}, {cpu['threads']} threads")
    print(f"isa      {cpu['isa']} (available: {', '.join(cpu['available_isas'])})")
    for gpu in facts["gpus"]:
        note = f"; unusable: {gpu['unavailable']}" if gpu["unavailable"] else ""
        size = f"{gpu['memory'] / 2**30:.0f} GiB"
        print(f"{gpu['device']:8} {gpu['name']}, capability {gpu['capability']}, {size}{note}")
    if facts["cuda_unavailable"]:
        print(f"cuda     unavailable: {facts['cuda_unavailable']}")
    targets = sorted({target for some in facts["kernels"].values() for target in some})
    built = f"{len(facts['kernels'])} files, for {', '.join(targets)}"
    print(f"kernels  {built if targets else 'none: this is a stub build'}")
    return 0

"""The versions of f2core and of its peers, for a report."""

import ctypes.util
import importlib.metadata
import re
import sys

from f2core.bench import peers

# The package that each module comes in.
PACKAGES = {
    "f2core": "f2core",
    "binar": "binar",
    "bitgauss": "bitgauss",
    "flint": "python-flint",
    "galois": "galois",
    "gudhi": "gudhi",
    "ldpc": "ldpc",
    "lophat": "lophat",
    "numpy": "numpy",
    "relay_bp": "relay-bp",
    "sage": "passagemath-modules",
    "stabilizer_qec": "stabilizer-qec",
    "torch": "torch",
}


def of_those_used() -> dict[str, str]:
    used = (package for module, package in PACKAGES.items() if module in sys.modules)
    found = {
        package: distribution.version
        for package in used
        for distribution in importlib.metadata.distributions(name=package)
    }
    # M4RI has no call for its version. Most of its releases have their date in the library's name.
    if peers.has_loaded_m4ri() and (name := ctypes.util.find_library("m4ri")):
        found["m4ri"] = date[0] if (date := re.search(r"\d{8}", name)) else name
    return found

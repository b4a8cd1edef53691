"""`help()` describes every public name, and its examples run."""

import contextlib
import doctest
import importlib.util
import inspect
import re

import pytest

import f2core
from support import run_python

MODULES = ["", ".batch", ".codes", ".sparse", ".floats"]
OPTIONAL_MODULES = {".floats.nn": "torch", ".distributed": "distributed"}
# Its options are those of `load`, and PyTorch calls the other for `repr`.
EXEMPT = {"BlockMatrix.load": "parameters", "SparseLinear.extra_repr": "everything"}


def public_names(module):
    for name in module.__all__:
        yield name, (value := getattr(module, name))
        for member, kind in vars(value).items() if isinstance(value, type) else ():
            is_described = inspect.isroutine(kind) or isinstance(kind, property)
            if is_described and member[0] != "_":
                yield f"{name}.{member}", getattr(value, member)


def faults_of(name, value):
    text = value.__doc__ or ""
    if isinstance(value, property):
        return [] if text else ["no docstring"]
    faults = [] if ">>> " in text else ["no example"]
    is_error = isinstance(value, type) and issubclass(value, Exception)
    if not (is_error or name in EXEMPT):
        prose = text.partition("Example:")[0]
        for parameter in inspect.signature(value).parameters.values():
            is_named = parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if is_named and not re.search(rf"\b{parameter.name}\b", f"self {prose}"):
                faults.append(f"nothing on {parameter.name}")
    return faults


def run_examples(name, value):
    example = doctest.DocTestParser().get_doctest(value.__doc__ or "", {}, name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    return ["an example fails"] if runner.run(example).failed else []


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "path", [*MODULES, *(pytest.param(path, marks=pytest.mark.slow) for path in OPTIONAL_MODULES)]
)
def test_each_name_has_its_arguments_and_an_example_that_runs(path, tmp_path):
    needed = {".codes": "stim", **OPTIONAL_MODULES}.get(path, "scipy")
    peer, faults = pytest.importorskip(needed), {}
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(tmp_path))
        for name, value in public_names(importlib.import_module(f"f2core{path}")):
            if EXEMPT.get(name) != "everything":
                faults[name] = faults_of(name, value)
                faults[name] += [] if name.startswith("DeviceArray") else run_examples(name, value)
            if name == "BlockMatrix":  # its own example starts a client, and its methods need one
                stack.enter_context(peer.Client(processes=False, dashboard_address=":0"))
    assert len(faults) > 2
    assert not (left := {name: found for name, found in faults.items() if found}), str(left)


@pytest.mark.gpu
@pytest.mark.real_gpu
def test_the_examples_with_tensors_on_a_gpu():
    pytest.importorskip("torch")
    kind = f2core.floats.DeviceArray
    assert run_examples("class", kind) + run_examples("to_numpy", kind.to_numpy) == []


def test_dir_lists_the_public_names_and_help_needs_no_dask():
    subpackages = ["batch", "codes", "floats", "sparse"]
    subpackages += ["distributed"] if importlib.util.find_spec("distributed") else []
    assert dir(f2core) == sorted([*f2core.__all__, *subpackages, "__version__"])
    run_python(
        """import pydoc, sys
sys.modules["distributed"] = None
import f2core
assert "null_space(a" in pydoc.plain(pydoc.render_doc(f2core))
assert "distributed" not in dir(f2core)"""
    )

"""The places where work can run: `cpu` and `gpu`, which both follow `protocol`.

A backend works on its own blocks, with arguments that are already checked. It does not choose where
work runs, and neither backend imports the other.
"""

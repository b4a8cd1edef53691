"""A code's distance: searches for an upper bound, and proofs of a lower one."""

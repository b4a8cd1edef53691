"""Whether this process may use CUDA, which does not survive a fork."""

FORKED = (
    "this process was forked after CUDA started, and CUDA does not survive a fork: "
    "use host matrices here, or start processes with the 'spawn' method"
)

forked = False

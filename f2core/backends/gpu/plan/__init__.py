"""Pure functions from shapes and device facts to launches, tiles and estimates.

Nothing here touches the driver, so all of it runs, and is tested, with no GPU.
"""

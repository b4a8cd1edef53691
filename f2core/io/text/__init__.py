"""The text formats, one module each, over `passages`, which decodes, and `words`, which parses.

Only `titles`, `table` and `layout` infer anything from the look of a file.
"""

"""What every other layer uses, and that knows nothing of any backend.

Packed blocks in host memory and their pool, the settings, progress reports and DLPack belong here.
"""

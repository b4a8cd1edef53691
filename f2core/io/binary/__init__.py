"""The binary formats, one module each, and the mapped and unfinished forms of the native one."""

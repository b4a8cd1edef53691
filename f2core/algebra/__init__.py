"""`Matrix`, and the linear algebra that is written in terms of it.

Public classes and functions on dense matrices belong here. They check their arguments, and leave
the work to the engine.
"""

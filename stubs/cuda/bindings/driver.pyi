# cuda.bindings ships no types. f2core.gpu.driver, its only user, gives each call a typed face.
from typing import Any

def __getattr__(name: str) -> Any: ...

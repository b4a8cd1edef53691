# cuda.bindings ships no types. Its only user, runtime/driver.py, gives each call a typed face.
from typing import Any

def __getattr__(name: str) -> Any: ...

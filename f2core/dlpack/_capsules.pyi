class Tensor:
    address: int
    shape: list[int]
    strides: list[int]  # in entries
    code: int
    bits: int
    lanes: int
    def __init__(self, capsule: object, /) -> None: ...

def export_bytes(
    address: int, rows: int, cols: int, device_type: int, ordinal: int, owner: object, /
) -> object: ...

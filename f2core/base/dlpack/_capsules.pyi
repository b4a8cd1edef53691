class Tensor:
    address: int
    shape: list[int]
    strides: list[int]  # in entries
    code: int
    bits: int
    lanes: int
    def __init__(self, capsule: object, /) -> None: ...

def export_array(
    address: int,
    rows: int,
    cols: int,
    code: int,
    bits: int,
    device_type: int,
    ordinal: int,
    owner: object,
    is_versioned: bool,
    is_copied: bool,
    /,
) -> object: ...
def is_read_only(capsule: object, /) -> bool: ...

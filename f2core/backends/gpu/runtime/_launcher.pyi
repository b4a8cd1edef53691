class Launcher:
    def __init__(
        self,
        push: int,
        launch: int,
        pop: int,
        context: int,
        function: int,
        signature: str,
        threads: int,
        shared_bytes: int,
        flag: int,
        /,
    ) -> None: ...
    def launch(self, stream: int, blocks: int, arguments: tuple[object, ...], /) -> int: ...

class Flag:
    def is_raised(self) -> bool: ...
    def share(self) -> int: ...

RAISE_FLAG: int  # the address of a C function, which takes one share of a flag

def enter_context(push: int, exchange: int, context: int, /) -> int: ...
def leave_context(pop: int, exchange: int, /) -> int: ...

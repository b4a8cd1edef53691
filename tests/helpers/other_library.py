"""A GPU library as small as can be, with streams and CUDA graphs, on a real or a simulated card."""

import contextlib

from f2core.backends import gpu


class Tensor:
    """Its memory is a DeviceArray's, shared through DLPack."""

    def __init__(self, array):
        self.array, self.shape = array, array.shape
        array.__dlpack__(stream=-1)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def new_stream():
    from f2core.backends.gpu.runtime import driver

    with gpu.get(0).device:
        return int(driver.create_stream())


@contextlib.contextmanager
def capture(stream):
    """In CUDA's strictest mode. Afterwards the graph has `replay`, which waits, and `destroy`."""
    from f2core.backends.gpu.runtime import driver

    graph = getattr(driver, "Graph", _Graph)(stream)
    try:
        yield graph
    finally:
        graph.end_capture()


class _Graph:
    def __init__(self, stream):
        from cuda.bindings import driver as cu

        self.stream = stream
        self._call("cuStreamBeginCapture", stream, cu.CUstreamCaptureMode(0))

    def end_capture(self):
        self.graph = self._call("cuStreamEndCapture", self.stream)
        self.executable = self._call("cuGraphInstantiate", self.graph, 0)

    def replay(self):
        self._call("cuGraphLaunch", self.executable, self.stream)
        self._call("cuStreamSynchronize", self.stream)

    def destroy(self):
        self._call("cuGraphExecDestroy", self.executable)
        self._call("cuGraphDestroy", self.graph)

    def _call(self, name, *arguments):
        from cuda.bindings import driver as cu

        cu.cuCtxPushCurrent(gpu.get(0).device.context)
        status, *results = getattr(cu, name)(*arguments)
        cu.cuCtxPopCurrent()
        assert status == cu.CUresult.CUDA_SUCCESS, (name, status)
        return results[0] if results else None

"""Operations on blocks that are already on a GPU. Each queues kernels on a stream."""

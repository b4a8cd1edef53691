"""Operations on host matrices, which cross the bus in parts while the GPU works on others."""

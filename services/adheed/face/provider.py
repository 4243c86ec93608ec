"""Where the face models run. Apart from the runtime, so that the command line can name it without loading that."""

from enum import StrEnum

# cuDNN plans each new shape, which takes far longer than running it. So batches are padded to one of these.
GPU_BATCHES = (4, 16, 64, 256)


class Provider(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    CUDA16 = "cuda16"  # with the mesh's convolutions in float16

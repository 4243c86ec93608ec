import av
import numpy as np
import pytest

from adheed.ingest.frames import Converter


@pytest.mark.parametrize("matrix", [8, 10, 14], ids=["ycgco", "bt2020_cl", "ictcp"])
def test_a_colour_matrix_that_the_scaler_lacks_is_no_obstacle(matrix):
    frame = av.VideoFrame.from_ndarray(np.full((3, 64, 64), 100, np.uint8), "yuv444p")
    frame.colorspace = matrix
    assert (Converter()(frame).y == 100).all()

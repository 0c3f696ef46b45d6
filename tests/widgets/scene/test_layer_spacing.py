"""Each cloud is drawn at its own spacing."""

import numpy as np
import pytest

from viewpcgc.widgets.scene.frame import draw_frame
from viewpcgc.widgets.scene.layer import make_layer
from viewpcgc.widgets.scene.pose import Pose
from viewpcgc.widgets.scene.style import RenderStyle


@pytest.mark.parametrize("pitch", [1, 4, 10])
@pytest.mark.parametrize("repeats", [1, 20])
def test_a_magnified_surface_has_no_gaps(pitch, repeats):
    cells = np.indices((120 // pitch, 120 // pitch, 1)).reshape(3, -1).T
    layer = make_layer(np.tile(cells * float(pitch), (repeats, 1)), None)
    image = draw_frame(layer, Pose((60.0, 60.0, 0.0), half_height=12), RenderStyle(), 300, 300).to_image()
    assert layer.spacing == pytest.approx(pitch, rel=0.2)
    assert image[..., 3].all()

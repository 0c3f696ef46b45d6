"""Draws a frame's points with pyvista."""

import numpy as np
import pyvista
from PySide6.QtWidgets import QWidget
from pyvistaqt import QtInteractor

from viewpcgc.widgets.scene.frame import Frame
from viewpcgc.widgets.theme import get_theme


class VtkCanvas:
    """VTK is given only the points that are seen, so software OpenGL keeps up with any cloud."""

    def __init__(self, parent: QWidget) -> None:
        self.plotter = self.widget = QtInteractor(parent, multi_samples=0, lighting="none")
        self.mesh = pyvista.PolyData(np.zeros((1, 3), np.float32))
        self.mesh["colour"] = np.zeros((1, 3), np.uint8)
        self._actor = self.plotter.add_mesh(
            self.mesh, scalars="colour", rgb=True, style="points", lighting=False, render=False
        )
        self.plotter.camera.parallel_projection = True

    def show_frame(self, frame: Frame, magnification: int) -> None:
        """Each of the frame's pixels covers `magnification` of the screen's."""
        height, width = frame.owners.shape
        count, half = len(frame.indices), frame.point_size / 2
        # In the camera's frame float32 is enough for survey coordinates too. OpenGL may round a point near a
        # pixel's edge into the next one and leave a pinhole, so each is moved to the middle of its square.
        points = frame.screen.astype(np.float32)
        points[:, :2] = np.floor(frame.screen[:, :2] - half + 0.5) + half - (width / 2, height / 2)
        self._actor.visibility = bool(count)
        if count:
            self.mesh.points = points
            self.mesh.verts = np.append(count, np.arange(count))
            self.mesh.point_data.set_array(frame.colours, "colour")
        self._actor.prop.point_size = frame.point_size * magnification + (magnification > 1)
        distance = 2 * float(np.abs(points[:, 2]).max(initial=1.0))
        camera = self.plotter.camera
        camera.SetFocalPoint(0, 0, 0)
        camera.SetPosition(0, 0, -distance)
        camera.SetViewUp(0, -1, 0)
        camera.SetParallelScale(height / 2)
        camera.SetClippingRange(0.05 * distance, 2 * distance)
        self.plotter.background_color = pyvista.Color(get_theme().viewport)
        self.widget.update()

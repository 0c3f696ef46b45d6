"""Whether this display can run VTK, found without importing it: VTK crashes where it cannot."""

from functools import cache

from PySide6.QtGui import QGuiApplication, QOpenGLContext, QSurfaceFormat

VERSION = (3, 2)


@cache
def prepare_opengl() -> bool:
    """Asks for the context that VTK needs. Call it before the first window is shown."""
    if QGuiApplication.platformName() in ("offscreen", "minimal", "vnc"):
        return False
    wanted = QSurfaceFormat()
    wanted.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    wanted.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    wanted.setVersion(*VERSION)
    context = QOpenGLContext()
    context.setFormat(wanted)
    if not context.create() or (context.format().majorVersion(), context.format().minorVersion()) < VERSION:
        return False
    QSurfaceFormat.setDefaultFormat(wanted)
    return True

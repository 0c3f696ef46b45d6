"""Every command of the window, with its key, and the menus that list them."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from viewpcgc.widgets.scene.pose import UP_AXES
from viewpcgc.widgets.scene.style import PROPERTY
from viewpcgc.widgets.theme import load_icon


class Actions:
    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self.properties: dict[str, QAction] = {}
        self._add_file_menu()
        self._add_compress_menu()
        self._add_compare_menu()
        self._add_view_menu()
        self._add_menu("&Batch export")
        self.batch_files = self._add("Export &files…", "Ctrl+Shift+B", "Compress or decode several files")
        self.batch_directory = self._add("Export a f&older…", "Ctrl+B", "Compress or decode a folder", "batch")
        self.batch_here = self._add("Export &this file's folder…", "", "Compress the folder of the open file")
        self.batch_last = self._add("&Resume the last batch…", "", "Go on where the last batch stopped")
        self._add_menu("&Help")
        self.help = self._add("&Mouse and keys", "F1")
        self.about = self._add("&About ViewPCGC")
        for action in (
            self.save_report,
            self.save_crop,
            self.compress_crop,
            self.whole_cloud,
            self.show_classes,
            self.save_camera_image,
        ):
            action.setEnabled(False)

    def list_shortcut_actions(self) -> list[QAction]:
        return [action for action in self._window.actions() if not action.shortcut().isEmpty()]

    def list_properties(self, names: Sequence[str], choose: Callable[[str], None]) -> None:
        """Under Colour by."""
        if list(self.properties) == [PROPERTY + name for name in names]:
            return
        for action in self.properties.values():
            self.colour_by.removeAction(action)
            action.deleteLater()
        self.properties = {
            PROPERTY + name: self.colour_by.addAction(name.replace("&", "&&"), partial(choose, name)) for name in names
        }
        for action in self.properties.values():
            action.setCheckable(True)

    def show_mode(self, mode: str, possible: Sequence[str]) -> None:
        for name, action in (self.modes | self.properties).items():
            action.setEnabled(name in possible)
            action.setChecked(name == mode)

    def _add_file_menu(self) -> None:
        menu = self._add_menu("&File")
        self.open = self._add("&Open…", "Ctrl+O", "Open a cloud or a .vpc file", "open")
        self.recent = menu.addMenu("Open &recent")
        self.sample = self._add("Open the sa&mple")
        self.previous = self._add("&Previous file", "PgUp", "The previous file in this folder", "previous")
        self.next = self._add("&Next file", "PgDown", "The next file in this folder", "next")
        menu.addSeparator()
        self.sequence = self._add("Play a fol&der…", "Ctrl+P", "Play a folder of clouds or .vpc files as a sequence")
        self.play = self._add("Pla&y or pause", "Space", "Play the frames in this file's folder", "play")
        self.compress_sequence = self._add("Compress the se&quence", "", "Encode all frames into one sequence file")
        self.save_sequence = self._add("Sa&ve the sequence…", "", "Save the sequence file", "save", "Save")
        self.sequence_originals = self._add(
            "Compare with the or&iginals…",
            "",
            "Play the original frames beside it, and chart the PSNR",
            "add",
            "Originals",
        )
        self.worst_frame = self._add(
            "Go to the &worst frame", "Shift+W", "Pause at the lowest PSNR", "worst", "Worst frame"
        )
        self.close_sequence = self._add("&Close the sequence", "", "", "close")
        menu.addSeparator()
        self.save = self._add("&Save .vpc…", "Ctrl+S", "Save the compressed file")
        self.export = self._add("Save r&econstruction…", "Ctrl+E", "Save the decoded points")
        self.save_crop = self._add(
            "Save the cropped po&ints…", "", "Save the source's points that are shown", "", "Save points…"
        )
        self.save_camera_image = self._add("Save the c&amera image…", "", "Save the images as PNG", "", "Save image…")
        self.save_report = self._add(
            "Save the accurac&y report…", "", "Save the Errors tab as text, CSV or JSON", "save", "Save report…"
        )
        self.figure = self._add("Save &figure…", "Ctrl+Shift+S", "Save the views, insets and numbers as a figure")
        menu.addSeparator()
        self.save_viewpoint = self._add("Save &viewpoint…", "", "Save the 3D view's angle, zoom and regions")
        self.load_viewpoint = self._add("&Load viewpoint…")
        menu.addSeparator()
        self.quit = self._add("&Quit", "Ctrl+Q")

    def _add_compress_menu(self) -> None:
        menu = self._add_menu("&Compress")
        self.compress = self._add("&Compress", "Ctrl+Return", "Compress with these settings")
        self.sweep = self._add("&Sweep α", "Ctrl+R", "Plot six qualities from α = 0.5 to 10", "sweep", "Sweep")
        self.compress_crop = self._add(
            "Compress the cro&p", "", "Open the points that are shown as a cloud, and compress it", "", "Compress crop"
        )
        self.cancel = self._add("C&ancel", "Esc", "Stop the work under way", "close")
        menu.addSeparator()
        self.camera = self._add(
            "Show the &virtual camera", "K", "Aim the virtual camera, and see its coded image", "camera", "Camera"
        )
        self.capture = self._add("A&im the virtual camera along this view", "V", "", "", "Aim from here")
        self.default_capture = self._add("&Reset the virtual camera", "", "", "", "Reset")
        menu.addSeparator()
        self.model = self._add("Choose a &model…", "", "Use your own weights")

    def _add_compare_menu(self) -> None:
        menu = self._add_menu("C&ompare")
        self.compare = self._add("&Compare with a file…", "Ctrl+Shift+O", "Put another file beside this one")
        self.add_codec = self._add(
            "&Add another codec…", "", "Plot another codec's decoded clouds", "add", "Add a codec"
        )
        self.import_curves = self._add("&Import curves…", "", "Plot rate points from a CSV file", "add", "Import CSV")
        self.remove_codec = menu.addMenu("Re&move a codec")
        menu.addSeparator()
        self.on_left, self.on_right = menu.addMenu("On the &left"), menu.addMenu("On the &right")
        menu.addSeparator()
        self.enlarge = self._add("Show the st&udy", "P", "Enlarge the plot, with BD-rates and exports", "enlarge")
        self.new_study = self._add("&New study", "", "Remove every run and imported curve")
        self.open_study = self._add("&Open a study…", "", "Open a saved study", "open", "Open")
        self.save_study = self._add("&Save the study…", "", "Save every cloud's runs and curves", "save", "Save")
        self.export_study = self._add(
            "E&xport tables and plots…",
            "",
            "Write the BD-rates, rate points and plots to a directory",
            "batch",
            "Export",
        )
        menu.addSeparator()
        self.save_plot = self._add("Save the &plot…", "", "Save the plot as a figure", "save", "Figure")
        self.save_table = self._add("Save the plot as CS&V…", "", "Save every run's numbers", "save", "CSV")
        for submenu in (self.remove_codec, self.on_left, self.on_right):
            submenu.setEnabled(False)

    def _add_view_menu(self) -> None:
        menu = self._add_menu("&View")
        self.modes = {
            "plain": self._add("&Plain", "1", "Shaded geometry"),
            "colour": self._add("&Colour", "2", "The points' own colours"),
            "error": self._add("&Error", "3", "Each point's distance to the other cloud"),
        }
        self._menu = self.colour_by = menu.addMenu("Colour &by")
        self.modes |= {"colour error": self._add("Colour &error", "4"), "height": self._add("&Height", "5")}
        self.colour_by.addSeparator()
        self._menu = menu
        menu.addSeparator()
        self.flip = self._add("&Flip A and B", "F", "Swap the two clouds in place", "flip", "Flip")
        self.single = self._add("&One large view", "S")
        self.larger = self._add("&Larger points", "+")
        self.smaller = self._add("S&maller points", "-")
        self._menu = self.view_side_menu = menu.addMenu("Loo&k")
        self.home = self._add("F&it the cloud", "R", "Show the whole cloud", "fit", "Fit")
        keys = {"top": "7", "front": "8", "side": "9"}
        self.sides = {side: self._add(f"From the &{side}", key) for side, key in keys.items()}
        self._menu = menu.addMenu("&Up axis")
        self.up_axes = self._make_exclusive(**{axis: self._add(f"{axis} is up", axis) for axis in UP_AXES})
        self._menu = menu
        menu.addSeparator()
        self.measure = self._add("Me&asure", "M", "Read out a point, and measure a distance", "measure")
        self.crop = self._add("Crop to a bo&x or slab", "C", "Show, save or compress a box or a slab", "crop", "Crop")
        self.whole_cloud = self._add("Re&turn to the whole cloud", "", "", "previous", "Whole cloud")
        self.show_classes = self._add("&Show all classes")
        self.worst = self._add("Find the &worst region", "W", "Magnify the next worst region", "worst", "Find worst")
        self.clear = self._add("Clear the &regions", "Del", "", "close", "Clear")
        menu.addSeparator()
        self.theme = self._add("Light or &dark", "Ctrl+D", "", "theme")
        for action in (self.flip, self.single, self.measure, self.crop, self.camera, *self.modes.values()):
            action.setCheckable(True)
            action.setIconVisibleInMenu(False)

    def _add_menu(self, title: str) -> QMenu:
        self._menu = self._window.menuBar().addMenu(title)
        return self._menu

    def _add(self, text: str, key: str = "", tooltip: str = "", icon_name: str = "", icon_text: str = "") -> QAction:
        action = QAction(text, self._window)
        action.setShortcut(QKeySequence(key))
        shown_key = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip((tooltip or action.iconText()) + (f"  ({shown_key})" if key else ""))
        action.setIconText(icon_text or action.iconText().rstrip("…"))
        if icon_name:
            action.setIcon(load_icon(icon_name))
        self._menu.addAction(action)
        self._window.addAction(action)
        return action

    def _make_exclusive(self, **actions: QAction) -> dict[str, QAction]:
        group = QActionGroup(self._window)
        for action in actions.values():
            action.setCheckable(True)
            group.addAction(action)
        return actions

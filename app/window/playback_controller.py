"""Plays a directory of frames or a sequence file. A pause opens the frame in the session, for every other tool."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from viewpcgc.app.failures import annotate_errors, format_error
from viewpcgc.app.study.directory import list_frames
from viewpcgc.app.study.formatting import format_number, format_psnr, format_size
from viewpcgc.app.study.frame_cache import FrameCache
from viewpcgc.app.study.sequence_file import SequenceFile, SequenceFrame
from viewpcgc.app.window import dialogs, tasks
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.display_controller import DisplayController
from viewpcgc.app.window.worker import Job, Worker
from viewpcgc.codec.errors import EmptyCloudError
from viewpcgc.codec.files.frames import match_frames
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.theme import load_icon

SAME_SPACING = 1.25
"""Frames whose spacings differ by less are drawn with one point size, which would otherwise flicker."""


class PlaybackController(QObject):
    sequence_changed = Signal()

    def __init__(self, context: WindowContext, display: DisplayController) -> None:
        super().__init__(context.window)
        self._context, self._session, self._display = context, context.session, display
        self._timeline = timeline = context.central.timeline
        self.cache: FrameCache | None = None
        self.worker = Worker(self)
        self._shown_index: int | None = None
        self._session_frame: SequenceFrame | None = None
        self._is_opening_frame = False
        self._frame_times: deque[float] = deque(maxlen=30)
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)
        commands = context.commands
        commands.sequence.triggered.connect(self._ask_directory)
        commands.play.triggered.connect(self._play_or_pause)
        commands.close_sequence.triggered.connect(lambda: context.confirm_leave_sequence(self.close))
        commands.sequence_originals.triggered.connect(self._ask_originals)
        commands.worst_frame.triggered.connect(self._jump_to_worst)
        timeline.slider.valueChanged.connect(self._seek)
        timeline.slider.sliderReleased.connect(self._present)
        timeline.chart.frame_selected.connect(self._pause_at)
        timeline.fps.valueChanged.connect(self._set_speed)
        timeline.metric_box.activated.connect(lambda _: self._show_state())
        self.worker.changed.connect(self._load_next)
        self._session.opened.connect(self._leave_for_other_file)
        self._set_speed()

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def open_directory(self, directory: Path, first: Path | None = None) -> None:
        """Plays from the frame `first`, which is open already, or else from the start."""
        try:
            cache = FrameCache(list_frames(directory, first))
        except (ValueError, OSError) as error:
            self._context.banner.show_error(format_error(error))
            return
        self.close()
        if first in cache.paths and self._session.document:
            self._shown_index = cache.playhead = cache.paths.index(first)
            self._session_frame = SequenceFrame(self._session.document)
            cache.store_frame(cache.playhead, self._session_frame)
        self._start(cache)

    def open_file(self, path: Path, originals: Path | None = None) -> None:
        """Plays a sequence file, beside the frames in the directory `originals` if that is given."""
        file = None
        try:
            file = SequenceFile(path, self._context.controls.runtime)
            cache = FrameCache(_find_originals(originals, file.reader.names) if originals else (), file)
        except (ValueError, OSError) as error:
            if file:
                file.close()
            self._context.banner.show_error(format_error(error))
            return
        self.close()
        self._timeline.fps.setValue(file.reader.fps)
        self._start(cache)

    def show_encoded_file(self, file: SequenceFile) -> None:
        """Plays `file` beside the frames that it was encoded from."""
        assert self.cache is not None
        self._release_file()
        self.cache.set_file(file)
        self._session_frame = self._session_frame and SequenceFrame(self._session_frame.document)
        self._start(self.cache)

    def pause(self) -> None:
        self._set_playing(False)

    def close(self) -> None:
        """The current frame stays open."""
        if self.cache:
            self.pause()
            self._leave()

    def stop(self) -> None:
        """Ends playback for good, as the window closes."""
        self._timer.stop()
        self.worker.close()
        if self.cache and self.cache.file:
            self.cache.file.reader.close()

    def step(self, step: int) -> None:
        assert self.cache is not None
        self._pause_at(self.cache.find_next_readable(self.cache.playhead, step))

    def _start(self, cache: FrameCache) -> None:
        self._context.banner.hide()
        self.cache = cache
        self._timeline.show()
        self._set_playing(True)
        self._load_next()
        self.sequence_changed.emit()

    def _ask_directory(self) -> None:
        context = self._context

        def open_chosen(directory: Path) -> None:
            context.confirm_leave_sequence(partial(self.open_directory, directory))

        dialogs.ask_directory(context.window, "A folder of frames", context.start_directory, open_chosen)

    def _ask_originals(self) -> None:
        assert self.cache is not None and self.cache.file is not None
        context, open_paired = self._context, partial(self.open_file, self.cache.file.path)
        dialogs.ask_directory(context.window, "The folder of original frames", context.start_directory, open_paired)

    def _play_or_pause(self) -> None:
        document = self._session.document
        if self.cache:
            self._set_playing(not self.is_playing)
        elif document and document.path and document.frame_name:
            self.open_file(document.path)
        elif document and document.path:
            self.open_directory(document.path.parent, document.path)

    def _set_playing(self, playing: bool) -> None:
        self._frame_times.clear()
        self._context.commands.play.setIcon(load_icon("pause" if playing else "play"))
        if playing:
            self._timer.start()
        else:
            self._timer.stop()
        self._present()
        self._session.changed.emit()

    def _set_speed(self) -> None:
        self._timer.setInterval(round(1000 / self._timeline.fps.value()))
        self._show_state()

    def _advance(self) -> None:
        """No frame is dropped: playback waits for one that is not ready, and slows where drawing does."""
        cache, views = self.cache, self._context.central.views
        is_shown = cache and self._shown_index == cache.playhead and cache.is_ready(cache.playhead) and views.is_drawn()
        if cache and is_shown and not self._timeline.slider.isSliderDown():
            self._frame_times.append(time.perf_counter())
            self._seek(cache.find_next_readable(cache.playhead))

    def _seek(self, index: int) -> None:
        assert self.cache is not None
        self.cache.playhead = self.cache.find_next_readable(index) if index in self.cache.skipped else index
        self._present()
        self._load_next()

    def _pause_at(self, index: int) -> None:
        self._timer.stop()
        self._seek(index)
        self.pause()

    def _jump_to_worst(self) -> None:
        assert self.cache is not None
        psnrs = self.cache.list_psnrs(self._timeline.metric_box.currentData())
        self._pause_at(index := int(np.nanargmin(psnrs)))
        metric, measured = self._timeline.metric_box.currentText(), len(self.cache.qualities)
        scope = f" of the {measured} measured so far" if measured + len(self.cache.skipped) < len(psnrs) else ""
        self._context.show_status(f"Frame {index + 1} has the lowest {metric}{scope}: {format_psnr(psnrs[index])}.")

    def _present(self) -> None:
        cache = self.cache
        is_moving = self.is_playing or self._timeline.slider.isSliderDown()
        if cache and cache.is_ready(cache.playhead):
            frame = cache.frames[cache.playhead]
            # The session also takes the first frame with a reconstruction, whose errors set the colour scale.
            is_first_result = frame.result and not (self._session_frame and self._session_frame.result)
            if self._shown_index is None or is_first_result or (not is_moving and frame is not self._session_frame):
                self._is_opening_frame, self._session_frame = True, frame
                self._session.set_document(frame.document, frame.result, stepping=self._shown_index is not None)
                self._is_opening_frame = False
            self._shown_index = cache.playhead
            self._display.show_playback_frame(frame if is_moving else None)
        self._show_state()

    def _load_next(self) -> None:
        cache = self.cache
        if cache is None or not self.worker.is_idle or (index := cache.find_next_missing()) is None:
            return
        source = cache.frames[index].document if index in cache.frames else cache.paths[index] if cache.paths else None
        work = partial(tasks.load_frame, source, cache.file, index, self._context.controls.runtime)
        self.worker.submit(Job("", work, partial(self._store_frame, cache, index)))

    def _store_frame(self, cache: FrameCache, index: int, loaded: SequenceFrame | Exception) -> None:
        if isinstance(loaded, SequenceFrame):
            cache.store_frame(index, self._match_point_size(loaded))
            if index == cache.playhead:
                self._present()
        else:
            cache.skipped.add(index)
            banner = self._context.banner
            show = banner.show_notice if isinstance(loaded, EmptyCloudError) else banner.show_error
            show(f"A frame is skipped: {format_error(loaded)}")
            if len(cache.skipped) == len(cache):
                self.close()
            elif index == cache.playhead:
                self._seek(index)
        self._show_state()

    def _match_point_size(self, frame: SequenceFrame) -> SequenceFrame:
        if (reference := self._session_frame) is None:
            return frame
        layer = _match_spacing(frame.document.layer, reference.document.layer)
        if result := frame.result:
            result.original = _match_spacing(result.original, layer)
            result.layer = _match_spacing(result.layer, reference.result.layer if reference.result else layer)
        return replace(frame, document=replace(frame.document, layer=layer))

    def _leave_for_other_file(self) -> None:
        if self.cache and not self._is_opening_frame:
            self._leave()

    def _release_file(self) -> None:
        """Closes the file on the worker's thread, after the job that may still be reading it."""
        file = self.cache.file if self.cache else None
        self.worker.replace(Job("", lambda _: file.close() if file else None, writes=True))

    def _leave(self) -> None:
        self._release_file()
        self.cache = self._shown_index = self._session_frame = None
        self._timeline.hide()
        self._display.show_playback_frame(None)
        self.pause()
        self.sequence_changed.emit()

    def _show_state(self) -> None:
        cache, timeline, commands = self.cache, self._timeline, self._context.commands
        commands.sequence_originals.setEnabled(bool(cache and cache.file and not cache.file.is_temporary))
        commands.worst_frame.setEnabled(bool(cache and cache.qualities))
        if cache is None:
            return
        timeline.show_position(cache.playhead, len(cache), [index for index in cache.frames if cache.is_ready(index)])
        has_luma = any(quality.luma_psnr is not None for quality in cache.qualities.values())
        timeline.show_metric_controls(
            measured=bool(cache.qualities), has_luma=has_luma, needs_originals=not cache.paths
        )
        psnrs = cache.list_psnrs(timeline.metric_box.currentData())
        is_intra = (
            [not references for references in cache.file.reader.references] if cache.file else [False] * len(cache)
        )
        timeline.chart.show_frames(cache.sizes, is_intra, psnrs, cache.playhead)
        timeline.chart.setVisible(cache.file is not None or cache.paths[0].suffix.lower() == ".vpc")
        timeline.bitrate.setText(self._format_summary(cache, psnrs))
        state = "" if self._shown_index == cache.playhead and cache.is_ready(cache.playhead) else "Loading…"
        if len(self._frame_times) > 4:
            speed = (len(self._frame_times) - 1) / (self._frame_times[-1] - self._frame_times[0])
            state = state or (f"Playing at {speed:.0f} fps" if speed < 0.9 * timeline.fps.value() else "")
        timeline.state.setText(state)

    def _format_summary(self, cache: FrameCache, psnrs: np.ndarray) -> str:
        if cache.file is None:
            mbps = format_number(8e-6 * fmean(cache.source_sizes) * self._timeline.fps.value())
            return f"{mbps} Mbit/s" if cache.paths[0].suffix.lower() == ".vpc" else f"Source {mbps} Mbit/s"
        parts = [f"{format_number(cache.file.mbps)} Mbit/s", format_size(cache.file.size)]
        if abs(cache.file.reader.fps - self._timeline.fps.value()) > 0.01:
            parts[0] += f" at {cache.file.reader.fps:.4g} fps"
        if len(known := psnrs[~np.isnan(psnrs)]):
            is_complete = len(known) + len(cache.skipped) >= len(cache)
            parts.append(f"mean {format_psnr(fmean(known))}" + " so far" * (not is_complete))
        return " · ".join(parts)


def _match_spacing(layer: Layer, reference: Layer) -> Layer:
    is_similar = 1 / SAME_SPACING < layer.spacing / reference.spacing < SAME_SPACING
    return replace(layer, spacing=reference.spacing) if is_similar else layer


def _find_originals(directory: Path, names: Sequence[str]) -> list[Path]:
    paths = list_frames(directory)
    with annotate_errors(directory):
        return [paths[index] for index in match_frames([path.stem for path in paths], names)]

"""Encodes the frames that are playing into a sequence file, and saves that file."""

import re
import shutil
import tempfile
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer

from viewpcgc import codec
from viewpcgc.app.study.formatting import format_duration, format_size
from viewpcgc.app.study.frame_cache import FrameCache
from viewpcgc.app.study.sequence_file import SequenceFile
from viewpcgc.app.window import dialogs, tasks
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.playback_controller import PlaybackController
from viewpcgc.app.window.worker import Job, Worker
from viewpcgc.codec.files.atomic import open_atomically
from viewpcgc.codec.results import CompressedSequence
from viewpcgc.codec.runtime.progress import Progress
from viewpcgc.codec.settings import Settings


class SequenceEncoding(QObject):
    def __init__(self, context: WindowContext, playback: PlaybackController) -> None:
        super().__init__(context.window)
        self._context, self._playback, self._timeline = context, playback, context.central.timeline
        self.worker = Worker(self)
        self._directory: tempfile.TemporaryDirectory[str] | None = None
        self._encoded_count = 0
        self._encoding_cache: FrameCache | None = None
        self._unsaved_file: SequenceFile | None = None
        self._ticker = QTimer(self, interval=250)
        self._ticker.timeout.connect(self._refresh)
        self._timeline.compress.clicked.connect(self._start_or_cancel)
        context.commands.compress_sequence.triggered.connect(self._start_or_cancel)
        context.commands.save_sequence.triggered.connect(self._ask_save)
        context.guard.register("sequence", self._describe_unsaved)
        self.worker.failed.connect(context.banner.show_error)
        self.worker.changed.connect(self._refresh)
        playback.sequence_changed.connect(self._follow_sequence)
        self._refresh()

    def stop(self) -> None:
        self._ticker.stop()
        self.worker.close()
        if self._directory:
            self._directory.cleanup()

    def _describe_unsaved(self) -> str:
        if self.worker.current:
            return "A sequence is still being compressed."
        return "The compressed sequence is not saved." if self._unsaved_file else ""

    def _follow_sequence(self) -> None:
        if self._playback.cache is not self._encoding_cache:
            self._encoding_cache = self._unsaved_file = None
            self.worker.cancel()
        self._refresh()

    def _start_or_cancel(self) -> None:
        cache = self._playback.cache
        if self.worker.current:
            self.worker.cancel()
        elif cache and cache.paths and (settings := self._context.read_settings()):
            try:
                mbps = _parse_mbps(self._timeline.target.text())
            except ValueError as error:
                self._context.banner.show_error(str(error))
                return
            if mbps:
                settings = replace(settings, alpha=None, lossless=False, bpp=None, psnr=None, size=None)
            elif settings.size:
                settings = replace(settings, size=settings.size * len(cache))  # The side bar's size is one frame's.
            self._directory = self._directory or tempfile.TemporaryDirectory(prefix="viewpcgc-")
            # The name changes only after a success, so a cancelled encode resumes from its finished groups.
            path = Path(self._directory.name, f"{self._encoded_count}.vpc")
            work = partial(_encode_frames, cache.paths, path, settings, self._timeline.fps.value(), mbps)
            self._context.banner.hide()
            self._encoding_cache = cache
            self._playback.pause()
            self.worker.submit(Job("Compressing the sequence", work, self._show_encoded))

    def _show_encoded(self, encoded: tuple[SequenceFile, CompressedSequence]) -> None:
        file, result = encoded
        self._encoded_count += 1
        self._unsaved_file = file
        self._playback.show_encoded_file(file)
        if result.target_met is False:
            self._context.banner.show_notice(" ".join(result.notes))

    def _ask_save(self) -> None:
        cache = self._playback.cache
        assert cache is not None and cache.file is not None
        file, source, inputs = cache.file, cache.file.path, [cache.file.path, *cache.paths]

        def write(path: Path, _: Progress) -> str:
            if path.suffix.lower() != ".vpc":
                raise ValueError(f"{path}: a sequence file's name must end in .vpc")
            if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
                raise ValueError(f"{path}: is open here, and sources are never overwritten")
            with source.open("rb") as stream, open_atomically(path) as output:
                shutil.copyfileobj(stream, output)
            return f"Saved {path} ({format_size(path.stat().st_size)})."

        def mark_saved(message: str) -> None:
            if self._unsaved_file is file:
                self._unsaved_file = None
            self._context.show_status(message)

        def save(path: Path) -> None:
            self._context.session.files.submit(Job("Saving", partial(write, path), mark_saved, writes=True))

        stem = cache.paths[0].absolute().parent if cache.paths else source.with_suffix("")
        dialogs.ask_output(self._context.window, "Save the sequence", Path(f"{stem}.vpc"), (), save)

    def _refresh(self) -> None:
        cache, commands, timeline = self._playback.cache, self._context.commands, self._timeline
        has_sources, job = bool(cache and cache.paths), self.worker.current
        commands.compress_sequence.setEnabled(has_sources and job is None)
        commands.save_sequence.setEnabled(bool(cache and cache.file))
        timeline.save.setVisible(bool(cache and cache.file and cache.file.is_temporary))
        for widget in (timeline.target, timeline.compress):
            widget.setVisible(has_sources)
        timeline.compress.setText("Cancel" if job else "Compress all")
        timeline.progress.setVisible(job is not None)
        if job:
            remaining = f", {format_duration(job.seconds_left)} left" if job.seconds_left > 3 else ""
            timeline.progress.setText(f"Compressing: {job.fraction:.0%}{remaining}")
            self._ticker.start()
        else:
            self._ticker.stop()


def _parse_mbps(text: str) -> float | None:
    if not text.strip():
        return None
    number = re.fullmatch(r"(\d+[.,]?\d*|[.,]\d+) *(mbit/s|mbps)?", text.strip(), re.IGNORECASE)
    if number is None or (mbps := float(number[1].replace(",", "."))) == 0:
        raise ValueError(f"The target “{text}” is not a bitrate above 0 in Mbit/s, such as 6 or 2.5.")
    return mbps


def _encode_frames(
    paths: list[Path], output: Path, settings: Settings, fps: float, mbps: float | None, progress: Progress
) -> tuple[SequenceFile, CompressedSequence]:
    tasks.load_codec()
    keywords = {field.name: getattr(settings, field.name) for field in fields(settings)}
    result = codec.encode_sequence(paths, output, fps=fps, mbps=mbps, progress=progress, **keywords)
    return SequenceFile(output, settings.runtime, is_temporary=True), result

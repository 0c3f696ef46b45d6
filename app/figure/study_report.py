"""Writes a study's results to a directory: its tables, its plots, and the study itself."""

import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from viewpcgc.app.figure.plot import write_plot
from viewpcgc.app.study.curves import build_curves
from viewpcgc.app.study.model import Study
from viewpcgc.app.study.study_file import STUDY_SUFFIX, serialise_study
from viewpcgc.app.study.tables import (
    BD_COLUMNS,
    build_bd_table,
    format_column_key,
    is_informative,
    write_bd_table,
    write_points,
)
from viewpcgc.codec.files.atomic import open_atomically
from viewpcgc.codec.runtime.progress import Progress, ignore_progress

TABLE_NAMES = ("bd_rates.csv", "points.csv", f"study{STUDY_SUFFIX}")


def write_report(
    output_directory: Path, study: Study, plot_suffix: str, progress: Progress, *, overwrite: bool
) -> Collection[Path]:
    """Returns the files. All are drawn before the first is moved into `output_directory`."""
    clouds = study.list_clouds()
    with tempfile.TemporaryDirectory() as temporary:
        staging = Path(temporary)
        bd_rates_path, points_path, study_path = (staging / name for name in TABLE_NAMES)
        write_bd_table(bd_rates_path, build_bd_table(study))
        write_points(points_path, study, clouds)
        study_path.write_bytes(serialise_study(study, output_directory))
        stems: list[str] = []
        for cloud_index, cloud in enumerate(clouds):
            stem = re.sub(r"[^\w-]+", "_", cloud.name)[:120]
            stems.append(f"{stem}_{cloud_index + 1}" if stem in stems else stem)
            for axes_index, axes in enumerate(BD_COLUMNS):
                progress((cloud_index + axes_index / len(BD_COLUMNS)) / len(clouds))
                curves = build_curves(study, cloud, axes)
                if is_informative([curve for curve in curves if curve.sources], axes):
                    path = staging / f"{stems[-1]}_{format_column_key(axes)}{plot_suffix}"
                    write_plot(path, cloud.name, curves, axes, ignore_progress)
        outputs = {path: output_directory / path.name for path in sorted(staging.iterdir())}
        if not overwrite and (existing := next(filter(Path.exists, outputs.values()), None)):
            raise ValueError(f"{existing}: exists; choose another directory")
        output_directory.mkdir(parents=True, exist_ok=True)
        for staged, output in outputs.items():
            with staged.open("rb") as source, open_atomically(output, overwrite=overwrite) as stream:
                shutil.copyfileobj(source, stream)
    return list(outputs.values())

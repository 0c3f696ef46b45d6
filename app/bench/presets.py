"""Compression and speed of each preset, from the measurements that the other parts report for one."""

from collections.abc import Iterator
from dataclasses import replace

from viewpcgc.app.anchors import MEASURED, get_geometry_curves, get_lossless_rates, get_whole_file_curves
from viewpcgc.app.bench.context import BenchCloud, BenchContext, PartSkipped, get_curve
from viewpcgc.app.bench.lossless import measure_lossless
from viewpcgc.app.bench.processes import measure_process_times
from viewpcgc.app.bench.speed import measure_geometry_times
from viewpcgc.app.bench.table import BPP, Record, Table, average_known
from viewpcgc.app.bench.whole import measure_whole_files
from viewpcgc.codec.metrics import bd_rate
from viewpcgc.codec.settings import PRESETS

WHOLE_FILE_ANCHOR, GEOMETRY_ANCHOR = f"G-PCC v23 trisoup + RAHT{MEASURED}", "Unicorn v3"


def run_presets(context: BenchContext) -> Iterator[Table]:
    clouds = [
        each
        for each in context.clouds
        if WHOLE_FILE_ANCHOR in get_whole_file_curves(each.name, "luma_psnr") and each.cloud.colours is not None
    ]
    if not clouds:
        raise PartSkipped("it needs longdress_vox10_1300 or loot_vox10_1200, with colour")
    compression_rows, speed_rows = [], []
    for preset in PRESETS:
        preset_context = replace(context, preset=preset)
        rows = [_measure_compression(preset_context, each) for each in clouds]
        compression_rows.append({"preset": preset} | {key: average_known(row[key] for row in rows) for key in rows[0]})
        times = [measure_geometry_times(preset_context, lossless) for lossless in (False, True)]
        speed_rows += [{"preset": preset} | row for row in (measure_process_times(preset_context), *times)]
    yield Table("presets", f"Each preset, as a mean over {', '.join(each.name for each in clouds)}", compression_rows)
    yield Table("presets_speed", f"Each preset's times on {context.reference.name}", speed_rows)


def _measure_compression(context: BenchContext, test_cloud: BenchCloud) -> Record:
    name = test_cloud.name
    whole_files = [(row[BPP], row["luma, dB"]) for row in measure_whole_files(context, test_cloud)]
    whole_rate = bd_rate(get_whole_file_curves(name, "luma_psnr")[WHOLE_FILE_ANCHOR], whole_files)
    geometry = get_curve(context.measure_curve(test_cloud), "d1_psnr")
    geometry_rate = bd_rate(get_geometry_curves(name, "d1_psnr")[GEOMETRY_ANCHOR], geometry)
    lossless_ratio = measure_lossless(context, test_cloud)[BPP] / get_lossless_rates(name)[GEOMETRY_ANCHOR]
    return {
        "whole files, luma BD-rate against G-PCC, %": 100 * whole_rate,
        f"geometry, D1 BD-rate against {GEOMETRY_ANCHOR}, %": 100 * geometry_rate,
        f"lossless geometry, ratio to {GEOMETRY_ANCHOR}": lossless_ratio,
    }

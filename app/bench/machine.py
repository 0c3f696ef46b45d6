"""The machine and versions that the figures belong to."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from viewpcgc.app.bench.context import BenchContext
from viewpcgc.app.bench.table import Table
from viewpcgc.codec.engines.devices import get_gpu_names
from viewpcgc.codec.engines.vectors import INSTRUCTIONS
from viewpcgc.codec.models.registry import load_model
from viewpcgc.codec.runtime.threads import count_cores


def describe_machine(context: BenchContext) -> Table:
    model = load_model(**context.settings, points=len(context.reference.cloud))
    row = {
        "processor": _processor(),
        "instructions": INSTRUCTIONS,
        "cores": count_cores(),
        "device": "cpu" if model.device == "cpu" else get_gpu_names().get(model.device, model.device),
        "engine": context.runtime["engine"],
        "Python": platform.python_version(),
        "torch": next((torch.version for torch in distributions(name="torch")), None),
        "preset": context.preset,
        "model": model.hash.hex(),
    }
    return Table("machine", "This run", [row])


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return name[1] if name else platform.processor()

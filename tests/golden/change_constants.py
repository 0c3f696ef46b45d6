"""Shows that the golden files pin each constant of the format: `python -m tests.golden.change_constants [TEXT ...]`.

Each constant whose name holds a TEXT, or each of all, is raised by one in a forked child, which decodes the files until
one differs. The exit status is 1 if none does. No source or cache is changed. All of them take some minutes.
"""

import ast
import importlib.machinery
import json
import os
import signal
import sys
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import numba
import numpy as np

from .fingerprint import FILES, HASHES, PINNED_BY_VALUE, fingerprint_file

CODEC = Path(__file__).resolve().parents[2] / "codec"
FORMAT = """
    colour container entropy exact geometry models/weights.py motion networks properties sparse
    engines/quantised_linear.py
"""
NOT_FORMAT = {
    "the encoder's choice": """
        *.CHROMA_STEP *._FIRST_INDEX_BITS *._WAYS_IN *.trellis._NEVER
        colour.spaces.TO_YCBCR *.ROUNDING *.RATE_WEIGHT *._COST_OF_ONE *.BITS_PER_FIT *.FIT_NODES
        *.FIT_RUN *.ROW_COLUMNS *TRIAL_* properties.columns.LZMA_* *.PREDICTOR_ORDER *._VIEW_DEAD_ZONE geometry.rate.*
        geometry.output_count._* networks.ground_truth._PLAUSIBLE* networks.pruning._MAX_SURPLUS_RATIO
        entropy.stream._STATE_BYTES *._MAX_SKIPPED_FRACTION
    """,
    "training's": "*._INITIAL_GAINS *.SCALE_CLASSES networks.octree._BYTES networks.octree._OCTANTS *.NODES",
    "speed, room or progress": """
        *BYTES_PER_* *._ONE_PASS_UP_TO *._GPU_FROM *._ROWS_PER_TASK *._OCTREE_SHARE colour.tree.GOLDEN
        *.BLOCK_COLUMNS *.block.CONTEXTS *.SLOTS *.integers._CONTEXTS *._GUESSES *._TRUSTS *.HEAP_SIZE *._FEATURES
        *.MAX_PALETTE *.HASH_BYTES *.adaptation._VALUES *.half_bias._STARTS *._GRADE *._GRADES *.RANK_CLASSES
        *._MOMENT_COUNT *._NODES_PER_TASK *._PARENTS_PER_TASK *.ZERO_BLOCK_CONTEXTS *.SUMS *._MOMENT
        *.knn_prediction._SIZES
    """,
    "a limit on what is accepted": """
        container.*MAX_* *._LAST_CELL *._LONGEST_VARINT properties.table.MAX_* *.MAX_SIGNIFICANT *.MAX_WEIGHT
        networks.blocks.WIDTHS *.morton.SIDE *.VERSION *._LARGEST_HEAD_WEIGHT *.runs._LIMIT *.levels._REACH
        *.MAX_CODE_BITS *.MIN_FPS *._MAX_STRIDES *._MAX_RANGE *._MAX_COEFFICIENT *.compensation._MAX_* *.MAX_COORDINATE
    """,
    "stands for none or infinity": "*.EMPTY *.NO_LEAF *._NOBODY *.projection.FAR *.visibility._FAR",
}


def constants():
    """The dotted name, the file and the line of each. Places in an array, taken from a range, are left out."""
    exempt = [*" ".join(NOT_FORMAT.values()).split(), *PINNED_BY_VALUE]
    for path in sorted(path for part in FORMAT.split() for path in [CODEC / part, *(CODEC / part).rglob("*.py")]):
        for node in ast.parse(path.read_bytes()).body if path.is_file() else []:
            if not isinstance(node, ast.Assign) or ast.unparse(node.value).startswith(("range(", "np.arange(")):
                continue
            if any(isinstance(each, ast.Constant) and type(each.value) in (int, float) for each in ast.walk(node)):
                for target in getattr(node.targets[0], "elts", node.targets):
                    name = ".".join([*path.relative_to(CODEC).with_suffix("").parts, target.id])
                    if target.id.isupper() and not any(fnmatch(name, pattern) for pattern in exempt):
                        yield name, path, node.lineno


def raised(value):
    if isinstance(value, dict):
        return {key: raised(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(map(raised, value))
    return value + 1 if isinstance(value, int | float | np.number | np.ndarray) else value


def import_changed(name, path, line):
    module, _, constant = f"viewpcgc.codec.{name}".rpartition(".")
    tree, usual = ast.parse(path.read_bytes()), importlib.machinery.SourceFileLoader.get_code
    place = [node.lineno for node in tree.body].index(line) + 1
    tree.body[place:place] = ast.parse(f"import {__spec__.name} as _tool; {constant} = _tool.raised({constant})").body
    importlib.machinery.SourceFileLoader.get_code = lambda loader, wanted: (
        compile(tree, path, "exec") if wanted == module else usual(loader, wanted)
    )
    import_module("viewpcgc.codec.runtime.jit")._KernelCache.save_overload = lambda *_: None


def first_to_fail(files, change):
    """The file that fails, by its values, an error, a crash or a hang. None if all of them pass."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            if change:
                import_changed(*change)
            for name, expected in files.items():
                os.write(writing, f" {name}".encode())
                signal.alarm(300)
                if fingerprint_file((FILES / name).read_bytes()) != expected:
                    break
            else:
                os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading) as pipe:
        tried = pipe.read().split()
    return tried[-1] if os.waitpid(child, 0)[1] else None


def main(texts):
    files, survivors = json.loads(HASHES.read_text()), 0
    if broken := first_to_fail(files, None):  # This also fills the cache of kernels.
        return f"{broken} fails with nothing changed"
    numba.njit(lambda values: values[0] + 1)(np.zeros(1))  # Starts the compiler once, for all children.
    for change in constants():
        if not texts or any(text in change[0] for text in texts):
            failed = first_to_fail(files, change)
            print(f"{change[0]:<60}{failed or 'NOT PINNED'}", flush=True)
            survivors += not failed
            if failed:  # The next constant is likely to fail the same file.
                files = {failed: files[failed]} | files
    return int(survivors > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

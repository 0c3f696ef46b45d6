"""A decoded survey in the order in which it was scanned, which LAZ and most survey programs count on."""

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.files.names import find_times, normalise_name
from viewpcgc.codec.results import DecodedCloud


def sort_by_time(cloud: PointCloud) -> PointCloud:
    """Any other cloud keeps its order, and so does one that was coded with `keep_order`."""
    if not isinstance(cloud, DecodedCloud) or cloud.source_rows is not None:
        return cloud
    columns = {name: values for name, values in cloud.properties.items() if np.shape(values) == (len(cloud),)}
    times = next((columns[name] for name in find_times(columns) if (columns[name] != columns[name][0]).any()), None)
    if times is None:
        return cloud
    returns = [values for name, values in columns.items() if normalise_name(name) == "returnnumber"]
    return cloud.select_rows(np.lexsort((*returns, times)))

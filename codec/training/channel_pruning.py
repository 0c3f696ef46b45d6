"""Initialising a smaller geometry network from a trained one.

Channels are ranked by activation variance times outgoing weight energy. Each layer's weights then absorb the
least-squares prediction of its removed inputs from its kept inputs. The first blocks of each stack are kept.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.networks.layer import Layer, list_named_layers
from viewpcgc.codec.networks.octree import OctreeNetwork
from viewpcgc.codec.networks.viewpcgc import ViewPCGC
from viewpcgc.codec.training.channel_groups import ChannelGroups, Segments, describe_channel_groups

_MAX_RECORDED_ROWS = 6000
_RIDGE = 1e-3


def prune_into(
    student: OctreeNetwork | ViewPCGC, teacher: OctreeNetwork | ViewPCGC, run_teacher: Callable[[], None]
) -> None:
    """Set `student`'s layers from `teacher`'s. `run_teacher` runs the teacher's forward pass on sample data."""
    old_groups, new_groups = describe_channel_groups(teacher.config), describe_channel_groups(student.config)
    for group, width in new_groups.widths.items():
        if width > (old_width := old_groups.widths.get(group, 0)):
            raise SettingsError(f"geometry cannot be widened: {group} has {old_width} channels and would need {width}")
    old_layers, new_layers = dict(list_named_layers(teacher)), dict(list_named_layers(student))
    grams = _record_gram_matrices(old_layers, run_teacher)
    scores = _score_channels(old_layers, old_groups, grams)

    def select_channels(segments: Segments, total: int) -> Tensor:
        is_kept, offset = torch.ones(total, dtype=torch.bool), 0
        for segment in segments:
            width = old_groups.get_width(segment)
            if isinstance(segment, str):
                ranking = scores.get(segment, torch.zeros(width)).argsort(descending=True, stable=True)
                is_kept[offset + ranking[new_groups.widths[segment] :]] = False
            offset += width
        return is_kept.nonzero()[:, 0]

    for name in new_layers.keys() & old_layers.keys():
        old, input_name = old_layers[name], name
        weight, bias = old.weight.view(old.shape).double(), old.bias.double()
        narrow_name = name.replace(".convolution", ".narrow")
        if narrow_name in old_layers and narrow_name not in new_layers:
            # The pruned block has no narrowing layer, so its convolution absorbs it.
            weight, input_name = old_layers[narrow_name].weight.double() @ weight, narrow_name
        kept_inputs = select_channels(new_groups.inputs.get(name, []), weight.shape[1])
        if len(kept_inputs) < weight.shape[1] and input_name in grams:
            weight, bias = _absorb_removed_inputs(weight, bias, grams[input_name], kept_inputs)
        else:
            weight = weight[:, kept_inputs]
        kept_outputs = select_channels(new_groups.outputs.get(name, []), weight.shape[2])
        new_layers[name].weight.data.copy_(weight[..., kept_outputs].view(new_layers[name].weight.shape))
        new_layers[name].bias.data.copy_(bias[kept_outputs])


def _record_gram_matrices(layers: dict[str, Layer], run_network: Callable[[], None]) -> dict[str, Tensor]:
    """The Gram matrix of each layer's inputs, with a constant channel last, divided by the row count."""
    grams: dict[str, Any] = defaultdict(float)
    names = {layer: name for name, layer in layers.items()}

    class RecordingLayer(Layer):
        def forward(self, *sources: Tensor, **options: Any) -> Tensor:
            rows = torch.cat([*sources, torch.ones(len(sources[0]), 1)], 1)
            rows = rows[:: max(1, len(rows) // _MAX_RECORDED_ROWS)]
            grams[names[self]] += (rows.T @ rows).double()
            return super().forward(*sources, **options)

    for layer in names:
        layer.__class__ = RecordingLayer
    run_network()
    for layer in names:
        layer.__class__ = Layer
    return {name: gram / gram[-1, -1] for name, gram in grams.items()}


def _score_channels(layers: dict[str, Layer], groups: ChannelGroups, grams: dict[str, Tensor]) -> dict[str, Tensor]:
    """For each group's channels, the sum of their fractions of the output energy of the layers that read them."""
    scores: dict[str, Any] = {}
    for name, segments in groups.inputs.items():
        if name not in grams:
            continue
        gram, layer, offset = grams[name], layers[name], 0
        energy = (gram.diag() - gram[-1] ** 2)[:-1] * layer.weight.view(layer.shape).square().sum((0, 2))
        for segment in segments:
            start, offset = offset, offset + groups.get_width(segment)
            if isinstance(segment, str):
                scores[segment] = scores.get(segment, 0) + energy[start:offset] / (energy.sum() + 1e-30)
    return scores


def _absorb_removed_inputs(weight: Tensor, bias: Tensor, gram: Tensor, kept: Tensor) -> tuple[Tensor, Tensor]:
    """The (taps, kept, outputs) weight and the bias after ridge regression of all inputs on the `kept` ones."""
    # A convolution has no intercept, as its missing neighbours add nothing.
    has_intercept = len(weight) == 1
    basis = torch.cat([kept, torch.tensor([len(gram) - 1])]) if has_intercept else kept
    ridge = _RIDGE * gram.diag().mean() * torch.eye(len(basis))
    ridge[-1, -1] *= not has_intercept
    mapping = torch.linalg.solve(gram[basis][:, basis] + ridge, gram[basis, :-1])
    mapping[:, kept] = torch.eye(len(basis), dtype=mapping.dtype)[:, : len(kept)]
    weight = mapping @ weight
    return (weight[:, :-1], bias + weight[0, -1]) if has_intercept else (weight, bias)

"""The colour networks' loss on recorded rows: the predictor's likelihood, the head's bits, and the filter's error."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from viewpcgc.codec.colour.learned.runs import INDEX, ODD, RECORD, SHIFT
from viewpcgc.codec.networks.colour import (
    ANY_LOGITS,
    COUPLING_UNIT,
    COUPLINGS,
    DECISIONS,
    HEAD_FEATURES,
    LOGITS,
    OCTAVE,
    OUTPUT_UNIT,
    SHAPES,
    SIGN_LOGIT,
    SLOPES,
    TAIL_RAMP,
    ColourNetwork,
)
from viewpcgc.codec.networks.layer import LOGIT_UNIT

_FLOOR = 0.1
"""In squared steps. An error well under a step costs no bits but stays in the picture, as in a Gaussian this wide."""
_FREEDOM = 5  # Student's ν.
_BITS_WEIGHT = 0.5

Batch = dict[str, Tensor]


def _nats(logits: Tensor, truth: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")


class ColourTask:
    def __init__(self, network: ColourNetwork, device: torch.device) -> None:
        self.network, self.device = network, device
        earlier, later = torch.meshgrid([torch.arange(7, device=device)] * 2, indexing="ij")
        self.couplings = (COUPLINGS + later * (later - 1) // 2 + earlier).flatten()
        self.is_earlier = (earlier < later) / COUPLING_UNIT
        self.decisions = torch.arange(DECISIONS, device=device)
        self.to_decisions = (
            torch.arange(LOGITS, device=device)[:, None] == self.decisions.clamp(max=LOGITS - 2)
        ).float()
        self.to_decisions[-1] = torch.tensor(TAIL_RAMP)

    def loss(self, rows: tuple[dict[str, np.ndarray], ...], step: int, finished: float) -> tuple[Tensor, Batch]:
        predictions, corrections = ({k: torch.from_numpy(v).to(self.device) for k, v in item.items()} for item in rows)
        children, statistics = (part.float() for part in self.network.predict(*self._inputs(predictions)))
        likelihood, bits = self._coefficients(predictions, self._means(predictions, children, statistics), statistics)
        bits = bits + self._flags(predictions, statistics)
        children = self._children(corrections, self.network.filter(*self._inputs(corrections))[0].float())
        cost = corrections["per_error"] * corrections["weight"][:, None, None] / (2 * _FLOOR * len(children))
        before, after = (((corrections["target"] - item) ** 2 * cost).sum() for item in (0, children))
        metrics = {"likelihood": likelihood, "nats": bits, "error left by the filter": after / (before + 1e-9)}
        return likelihood + _BITS_WEIGHT * bits + after, metrics

    def _inputs(self, rows: Batch) -> tuple[Tensor, Tensor]:
        as_input = self.network.statistics.as_input
        return as_input(rows["values"].transpose(0, 1).contiguous()), as_input(rows["context"])

    def _children(self, rows: Batch, outputs: Tensor) -> Tensor:
        return outputs.transpose(0, 1) * (rows["varies"][..., None] / OUTPUT_UNIT)

    def _means(self, rows: Batch, children: Tensor, statistics: Tensor) -> Tensor:
        """(N, 3, 7), normalised."""
        couplings = statistics.index_select(1, self.couplings).view(-1, 7, 7) * self.is_earlier
        u_on_y, v_on_y, v_on_u = (statistics[:, SLOPES:ANY_LOGITS, None] / COUPLING_UNIT).unbind(1)
        y, u, _ = rows["deviation"].unbind(1)
        pulls = torch.stack([torch.zeros_like(y), u_on_y * y, v_on_y * y + v_on_u * u], 1)
        return self._children(rows, children) @ rows["transform"] + rows["surprise"] @ couplings + pulls

    def _coefficients(self, rows: Batch, means: Tensor, statistics: Tensor) -> tuple[Tensor, Tensor]:
        # By the head that serves them, so that each takes one slice.
        indices = (rows["reach"] > 0).view(-1).nonzero()[:, 0]
        heads = 3 * rows["exact"][indices // 21] + indices // 7 % 3
        heads, order = torch.where(rows["coded"].view(-1)[indices // 7], heads, 6).sort(stable=True)
        indices = indices[order]

        def pick(values: Tensor) -> Tensor:
            return values.reshape(-1).index_select(0, indices)

        reach, weight = pick(rows["reach"]), rows["weight"][indices // 21] / len(means)
        octaves = pick(statistics[:, :SHAPES]) / OCTAVE + reach.log2()
        squares, variance = (pick(rows["target"] - means) * reach) ** 2 + _FLOOR, torch.exp2(2 * octaves) + _FLOOR
        nats = (variance / _FLOOR).log() / 2 + (_FREEDOM + 1) / 2 * torch.log1p(squares / (_FREEDOM * variance))
        likelihood, counts = torch.dot(nats, weight), torch.bincount(heads, minlength=7).tolist()[:6]

        indices, octaves, weight, exact = (item[: sum(counts)] for item in (indices, octaves, weight, heads >= 3))
        told = rows["told"].view(-1, RECORD).index_select(0, indices).float()
        shapes = pick(torch.cat([statistics[:, SHAPES:COUPLINGS], statistics[:, SHAPES + 7 : COUPLINGS]], 1)) / OCTAVE
        # The features that come from the trunk are made anew, for their gradients.
        first, last = torch.stack([octaves.clamp(-8, 6) / 2, shapes], 1), (octaves - told[:, SHIFT]).clamp(min=-1)
        features = torch.cat([first, told[:, 2 : HEAD_FEATURES - 1], last[:, None]], 1)
        slices = enumerate(zip((indices % 7).split(counts), features.split(counts)))
        outputs = torch.cat([self.network.head(*divmod(head, 3), *inputs) for head, inputs in slices])
        logits = torch.where(told[:, ODD, None] > 0, outputs[:, LOGITS:SIGN_LOGIT], outputs[:, :LOGITS])
        passed = (told[:, INDEX].abs() / torch.exp2(told[:, SHIFT])).ceil()[:, None]
        nats = (_nats(logits @ self.to_decisions, self.decisions < passed) * (self.decisions <= passed)).sum(1)
        nats = nats + _nats(outputs[:, SIGN_LOGIT], told[:, INDEX] < 0) * (exact & (told[:, INDEX] != 0))
        return likelihood, torch.dot(nats, weight)

    def _flags(self, rows: Batch, statistics: Tensor) -> Tensor:
        any_index = rows["any_index"]
        asked = (any_index.cumsum(1) == any_index) & (rows["reach"].sum(2) > 0) & ~rows["exact"][:, None]
        nats = _nats(statistics[:, ANY_LOGITS : ANY_LOGITS + 3] / LOGIT_UNIT, any_index) * asked
        return (nats.sum(1) * rows["weight"]).mean()

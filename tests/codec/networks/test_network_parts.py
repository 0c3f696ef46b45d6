import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec.engines.cpu import run_on_cpu
from viewpcgc.codec.engines.quantised_linear import QuantisedLinear
from viewpcgc.codec.networks.layer import Layer
from viewpcgc.codec.networks.pruning import Ranking


@pytest.mark.parametrize("kind", ["linear", "relu", "gate", "damper", "residual", "logit"])
def test_a_layers_integer_form_follows_its_training_form(kind):
    torch.manual_seed(0)
    layer = Layer(64, 32, kind)
    layer.initialise()
    features, other = torch.randint(-40, 41, (200, 64)), torch.randint(-90, 91, (200, 32))
    extra = {"gate": "gate", "damper": "gate", "residual": "residual"}.get(kind)

    def run(features, other):
        return layer(layer.as_input(features), **({extra: layer.as_input(other)} if extra else {}))

    trained = run(features, other).detach().numpy()
    layer.frozen = QuantisedLinear(**layer.export_quantised(), low=layer.low, high=layer.high), run_on_cpu
    assert trained.std() > 3
    assert np.abs(run(features.numpy(), other.numpy()) - trained).max() <= 2


@given(st.integers(0, 999), st.integers(1, 40), st.integers(0, 400), st.sampled_from([1, 5, 127]))
@settings(max_examples=60)
def test_pruning_keeps_the_best_and_one_for_each_owner(seed, rows, count, spread):
    torch.manual_seed(seed)
    logits = torch.randint(-spread, spread + 1, (rows, 8), dtype=torch.int8)
    owners = torch.arange(rows) // 3
    owner_count = int(owners[-1]) + 1
    slots = Ranking(logits, owners).select_best(count)

    order = sorted(range(8 * rows), key=lambda slot: (-int(logits.view(-1)[slot]), slot))
    firsts = {next(slot for slot in order if slot // 24 == owner) for owner in range(owner_count)}
    others = [slot for slot in order if slot not in firsts][: max(count - owner_count, 0)]
    assert slots.tolist() == sorted([*firsts, *others])

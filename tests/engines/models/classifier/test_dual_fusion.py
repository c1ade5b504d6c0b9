import numpy as np
import pytest
import torch

from engines.bundle import Engine
from engines.models.classifier import paper_training
from engines.models.classifier.architectures import VARIANTS, Architecture, Settings
from engines.models.classifier.attention import ATTENTIONS
from engines.models.classifier.dual_fusion import DualFusionNet, Fusion, Head
from engines.models.classifier.infer import Classifier
from engines.models.classifier.paper_training import Hyperparameters, Phase, stopped_early, tuned
from engines.models.classifier.train import train_network
from engines.models.training import Budget
from protocol.errors import InputError

SMALL_SWIN_V2 = Settings(64, "swinv2_tiny_window8_256", epochs=1, is_pretrained=False)


def test_with_swin_v2_large_it_has_the_papers_shapes():
    met = []
    with torch.device("meta"):
        network = DualFusionNet(2, VARIANTS[Architecture.DUALFUSIONNET], Settings(is_pretrained=False))
        for fusion in network.fusions:
            fusion.register_forward_hook(lambda _, __, maps: met.append([each.shape[1:] for each in maps]))
        logits, heat = network(torch.empty(1, 3, 192, 192))
    stages = [(256, 48, 48), (512, 24, 24), (1024, 12, 12), (2048, 6, 6)]
    assert met == [[stage, (1536, 6, 6)] for stage in stages]
    assert [layer.weight.shape for layer in (network.head.hidden, network.head.output)] == [
        (1024, 3584),
        (1, 1024),
    ]
    assert (logits.shape, heat.shape) == ((1, 2), (1, 2, 6, 6))


@pytest.mark.parametrize(
    ("name", "features"), [("resnet50", 2048), ("transformer", 768), ("no-fusion", 2048 + 768)]
)
def test_an_ablation_has_only_its_own_parts(name, features):
    with torch.device("meta"):
        network = DualFusionNet(3, VARIANTS[Architecture(name)], SMALL_SWIN_V2)
    assert (network.head.hidden.in_features, len(network.fusions)) == (features, 0)


@pytest.mark.parametrize("attention", ATTENTIONS)
def test_a_fusion_starts_by_changing_nothing_and_learns_to_carry_both_ways(attention):
    torch.manual_seed(0)
    fusion = Fusion(8, 12, attention).eval()
    given = torch.randn(1, 8, 6, 4, requires_grad=True), torch.randn(1, 12, 3, 2, requires_grad=True)
    assert all(map(torch.equal, fusion(*given), given))
    sum(each.square().sum() for each in fusion(*given)).backward()
    torch.optim.SGD(fusion.parameters(), 0.1).step()
    for fused, other in zip(fusion(*given), given[::-1], strict=True):
        assert torch.autograd.grad(fused.sum(), other, retain_graph=True)[0].abs().min() > 0


@pytest.mark.parametrize("classes", [2, 3])
def test_the_heads_gradients_are_those_of_autograd(classes):
    head, features = Head(10, classes).eval(), torch.randn(1, 10)
    torch.testing.assert_close(head.gradients(features)[0], torch.func.jacrev(head)(features)[0, :, 0])


def toy_phase(validation_optimum):
    """Training pulls one weight from 0 to 1."""
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(layer.weight)

    def validation_loss():
        return abs(layer.weight.item() - validation_optimum)

    return Phase(
        "toy", layer, torch.nn.Dropout(), (1e-4, 1e-1), 16, lambda _: -layer.weight.sum(), validation_loss
    )


def test_a_run_stops_ten_epochs_after_its_best_and_goes_back_to_that():
    phase = toy_phase(0.05)
    _, epochs = stopped_early(phase, Hyperparameters(0.01, 0.1, 0), 100, Budget(), np.random.default_rng(0))
    assert epochs == 5 + paper_training.PATIENCE_EPOCHS
    assert phase.trained.weight.item() == pytest.approx(0.05)


def test_the_search_finds_a_better_rate_than_the_middle_one():
    losses = []
    for trials in (0, 12):
        phase = toy_phase(0.3)
        tuned(phase, Settings(trials=trials, epochs=4), Budget(), np.random.default_rng(0))
        losses.append(phase.validation_loss())
    assert losses[1] < 0.7 * losses[0]


def test_a_transformer_that_is_no_swin_is_refused():
    with pytest.raises(InputError, match="not one of timm's Swin"):
        DualFusionNet(2, VARIANTS[Architecture.TRANSFORMER], Settings(transformer="resnet18"))


@pytest.mark.slow
@pytest.mark.parametrize("architecture", VARIANTS)
def test_each_variant_trains_and_its_engine_answers_as_it_does(architecture, bands, band):
    trained = train_network(bands, Budget(steps=1), architecture, 0, SMALL_SWIN_V2)
    assert "frozen for 1 epochs" in trained.account
    assert "fine-tuned for 1 epochs" in trained.account
    ours, theirs = (
        Classifier(trained.packed(Engine.empty())).classify(band(9, 70)),
        trained.classify(band(9, 70)),
    )
    assert ours.score == pytest.approx(theirs.score, abs=1e-3)
    np.testing.assert_allclose(ours.heat, theirs.heat, atol=0.01)

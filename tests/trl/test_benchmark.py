import torch

from benchmarks.training import summary
from benchmarks.training.run import BUDGET
from benchmarks.training.tiny import Fast, encode, make_model


def spread_out_model():
    torch.manual_seed(0)
    model = make_model()
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return model


def test_the_benchmarks_fast_forward_pass_equals_the_models_own():
    model, prompts = spread_out_model(), encode(["__12+__34=", "_567+_890="])
    completions, owners = encode(["64$#", "7541", "65$#"]), torch.tensor([0, 1, 0])
    fast = Fast(model).log_probs(prompts, completions, owners)
    logits = model(torch.cat([prompts[owners], completions], 1)).logits[:, -5:-1]
    own = logits.log_softmax(-1).gather(2, completions[..., None])[..., 0]
    torch.testing.assert_close(fast, own, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(result.sum(), list(model.parameters())) for result in (fast, own))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_the_benchmarks_fast_generation_samples_from_the_model():
    fast, prompts = Fast(spread_out_model()), encode(["__12+__34=", "_567+_890="])
    for prompt, written in zip(prompts, fast.generate(prompts, 4000)[:, :2].split(4000), strict=True):
        starts, counts = written.unique(dim=0, return_counts=True)
        chances = fast.pass_rates(prompt.expand(len(starts), -1), starts)
        plain = (starts != encode(["#"])).all(dim=1)
        assert ((counts - 4000 * chances).abs() < 5 * (4000 * chances).sqrt() + 3)[plain].all()


def test_one_lucky_evaluation_does_not_count_as_reaching_the_target():
    run = {"curve": [(BUDGET * n / 8, accuracy) for n, accuracy in enumerate([0, 5, 9, 5, 7, 8, 9, 9, 9])]}
    assert [summary.share(run, 7.9), summary.share(run, 7.9, 1), summary.share(run, 10)] == [
        0.75,
        0.25,
        float("inf"),
    ]

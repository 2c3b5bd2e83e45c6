"""Follow a generator's figures while it trains. The model is a small flow-matching network on 8 × 8 digits.

python examples/training_loop.py
"""

from collections.abc import Iterator

import torch
from sklearn.datasets import load_digits
from torch import nn

from mismatch_audit import Evaluator

METRICS = ["fid", "precision", "recall"]
SAMPLING_STEPS = 20


class Velocity(nn.Module):
    def __init__(self, width: int = 256) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(65, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, 64)
        )

    def forward(self, x: torch.Tensor, time: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([x.flatten(1), time.view(-1, 1)], dim=1)).view_as(x)


@torch.no_grad()
def sample(model: Velocity, batches: int, size: int) -> Iterator[torch.Tensor]:
    for _ in range(batches):
        x = torch.randn(size, 1, 8, 8)
        for step in range(SAMPLING_STEPS):
            x += model(x, torch.full((size,), step / SAMPLING_STEPS)) / SAMPLING_STEPS
        yield x.clamp(-1, 1)


def main(steps: int = 4000, every: int = 1000) -> None:
    torch.manual_seed(0)
    images = torch.tensor(load_digits().images[:, None] / 8 - 1, dtype=torch.float32)  # NCHW in -1..1
    model = Velocity()
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    # Raw pixels suit images this small. Leave `extractor` out for FID itself.
    evaluator = Evaluator(images, METRICS, extractor="pixels", value_range=(-1, 1))

    for step in range(1, steps + 1):
        real = images[torch.randint(len(images), (128,))]
        noise, time = torch.randn_like(real), torch.rand(len(real), 1, 1, 1)
        loss = (model(torch.lerp(noise, real, time), time) - (real - noise)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

        if step % every == 0:
            for batch in sample(model, batches=4, size=200):
                evaluator.update(batch)
            figures = evaluator.compute()
            evaluator.reset()
            shown = (f"{name} {figures[name]:.2f} (real: {figures[name + '_floor']:.2f})" for name in METRICS)
            print(f"step {step}:", ", ".join(shown))


if __name__ == "__main__":
    main()

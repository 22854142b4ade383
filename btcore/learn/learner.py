"""What every kind of agent has while it learns."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

Networks = TypeVar("Networks", bound=nn.Module)
Weights = dict[str, Tensor]
Losses = dict[str, Tensor]


class Learner(Generic[Networks]):
    """All that changes in training, which is what a checkpoint holds.

    Attributes:
        carried: Whatever one iteration leaves for the next, other than weights.
    """

    def __init__(self, make_networks: Callable[[], Networks], seed: int, device: str) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.networks, self.device = make_networks().to(device), device
        self.optimisers: dict[str, torch.optim.Optimizer] = {}
        self.carried: Tensor | None = None

    def optimise(self, name: str, modules: Iterable[nn.Module], rate: float, decay: float) -> None:
        parameters = [parameter for module in modules for parameter in module.parameters()]
        self.optimisers[name] = torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)

    def decay_rates(self, progress: float) -> None:
        """Follow half a cosine from the full learning rates down to zero."""
        for optimiser in self.optimisers.values():
            rate = optimiser.defaults["lr"]
            optimiser.param_groups[0]["lr"] = rate * (1 + math.cos(math.pi * progress)) / 2

    def descend(self, name: str, loss: Tensor) -> Losses:
        optimiser = self.optimisers[name]
        optimiser.zero_grad()
        torch.autograd.backward(loss, inputs=optimiser.param_groups[0]["params"])
        optimiser.step()
        return {name: loss.detach()}

    def weights(self) -> Weights:
        state = self.networks.state_dict()
        return {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}


@contextmanager
def repeatable() -> Iterator[None]:
    """Sums split over threads round differently, and these networks are too small to gain."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)

"""The benchmark that trains networks side by side, against the plain loop."""

import copy
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

from featrace.training.loop import Recipe
from featrace.training.models import build_model, seeded

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "side_by_side.py"))


def test_merged_networks_learn_what_each_would_alone():
    recipe = Recipe(2, batch_size=4, learning_rate=0.1, milestones=(1,))
    members = []
    for seed in range(2):
        generator = np.random.default_rng(seed)
        data = generator.random((8, 3, 8, 8)), np.arange(8) % 2
        with seeded(seed):
            model = build_model("resnet20", 2, 8).double()
        members.append(BENCHMARK["Member"](model, data, data, lambda x, *_: x, seed))
    lane = BENCHMARK["Lane"](
        copy.deepcopy(members), recipe, torch.device("cpu"), torch.nn.Module.__call__
    )
    lane.model.double()
    for epoch in range(recipe.epochs):
        lane.begin_epoch(epoch)
        lane.take_step(0)
        lane.take_step(1)
    together = lane.model.eval()(torch.cat([images for images, _ in lane.unseen], dim=1))

    for member, logits in zip(members, together.split(2, dim=1), strict=True):
        images, labels = map(torch.tensor, member.seen)
        optimiser = torch.optim.SGD(member.model.parameters(), 0.1, 0.9, weight_decay=5e-3)
        generator = torch.Generator().manual_seed(member.seed)
        for rate in (0.1, 0.01):
            optimiser.param_groups[0]["lr"] = rate
            for rows in torch.randperm(8, generator=generator).split(4):
                loss = functional.cross_entropy(member.model(images[rows]), labels[rows])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
        alone = member.model.eval()(images)
        assert logits.detach().numpy() == pytest.approx(alone.detach().numpy(), rel=1e-6)

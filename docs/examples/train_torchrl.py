"""TorchRL's PPO with a masked distribution, on the batched GardenShop-v1."""

import argparse

import gymnasium as gym
import torch
from report import report
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from garden_gym.wrappers import VectorMaskedObservation

ENVS, BATCH, MINIBATCH, EPOCHS = 250, 8000, 1000, 4
LEARNING_RATE = 3e-3
ENTROPY, FINAL_ENTROPY = 0.08, 0.005  # High at first: a question pays only once its answer is used.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=800_000)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)

# TorchRL resets the shops itself. In same-step mode it cannot read a final observation that is a dict.
shops = gym.make_vec("GardenShop-v1", ENVS, autoreset_mode="Disabled")
env = GymWrapper(VectorMaskedObservation(shops, library="torchrl"), categorical_action_encoding=True)
env.set_seed(args.seed)


def network(outputs):
    inputs = env.observation_spec["observation"].shape[-1]
    return MLP(inputs, outputs, num_cells=[64, 64], activation_class=torch.nn.ReLU)


actor = ProbabilisticActor(
    TensorDictModule(network(int(shops.single_action_space.n)), ["observation"], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(network(1), in_keys=["observation"])
advantage = GAE(gamma=1.0, lmbda=0.9, value_network=critic)  # Satisfaction is undiscounted.
loss = ClipPPOLoss(actor, critic, entropy_coeff=ENTROPY, normalize_advantage=True)
optimizer = torch.optim.Adam(loss.parameters(), LEARNING_RATE, eps=1e-5)

collector = Collector(
    env, actor, frames_per_batch=BATCH, total_frames=args.steps, auto_register_policy_transforms=False
)
for i, batch in enumerate(collector):
    left = 1 - i * BATCH / args.steps
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * left
    loss.entropy_coeff.fill_(FINAL_ENTROPY + (ENTROPY - FINAL_ENTROPY) * left)
    with torch.no_grad():
        turns = advantage(batch).reshape(-1)
    for _ in range(EPOCHS):
        for rows in torch.randperm(BATCH).split(MINIBATCH):
            losses = loss(turns[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            torch.nn.utils.clip_grad_norm_(loss.parameters(), 0.5)
            optimizer.step()


def choose(observations, masks):
    observed = TensorDict({"observation": observations, "action_mask": masks}, batch_size=len(masks))
    return actor.get_dist(observed).mode


report("TorchRL PPO", choose)

"""Masked PPO on GardenShop-v1 in the style of CleanRL: the whole algorithm in one file, on PyTorch alone."""

import argparse

import gymnasium as gym
import torch
from report import report
from torch import nn
from torch.distributions import Categorical

from garden_gym.wrappers import VectorMaskedObservation

ENVS, ROLLOUT, MINIBATCH, EPOCHS = 250, 32, 1000, 4
LEARNING_RATE, GAE_LAMBDA, CLIP = 3e-3, 0.9, 0.2
ENTROPY, FINAL_ENTROPY = 0.08, 0.005  # High at first: a question pays only once its answer is used.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=1_600_000)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)

# In same-step mode every step is a real turn, so the rollout has nothing to leave out.
envs = VectorMaskedObservation(gym.make_vec("GardenShop-v1", ENVS, autoreset_mode="SameStep"))
(n_inputs,), n_actions = envs.single_observation_space["observation"].shape, envs.single_action_space.n


def network(outputs):
    return nn.Sequential(
        nn.Linear(n_inputs, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs)
    )


actor, critic = network(n_actions), network(1)
parameters = [*actor.parameters(), *critic.parameters()]
optimizer = torch.optim.Adam(parameters, LEARNING_RATE, eps=1e-5)


def policy(observations, masks):
    logits = actor(torch.as_tensor(observations)).masked_fill(torch.as_tensor(masks) == 0, -1e9)
    return Categorical(logits=logits, validate_args=False)


@torch.no_grad()
def collect(observed):
    """One rollout as flat tensors, and what is observed after it."""
    turns = []
    for _ in range(ROLLOUT):
        observation, mask = torch.tensor(observed["observation"]), torch.tensor(observed["action_mask"])
        choice = policy(observation, mask)
        action = choice.sample()
        observed, reward, over, _, _ = envs.step(action.numpy())  # Dialogues are never truncated.
        outcome = torch.tensor(reward, dtype=torch.float32), torch.tensor(~over)
        turns.append((observation, mask, action, choice.log_prob(action), *outcome))
    observations, masks, actions, log_probs, rewards, going_on = map(torch.stack, zip(*turns, strict=True))

    values = critic(torch.cat([observations, torch.tensor(observed["observation"])[None]])).squeeze(-1)
    advantages = rewards + going_on * values[1:] - values[:-1]  # Satisfaction is undiscounted.
    for t in reversed(range(ROLLOUT - 1)):
        advantages[t] += GAE_LAMBDA * going_on[t] * advantages[t + 1]
    columns = observations, masks, actions, log_probs, advantages, advantages + values[:-1]
    return [column.flatten(0, 1) for column in columns], observed


def update(observations, masks, actions, log_probs, advantages, returns, *, entropy):
    choice = policy(observations, masks)
    ratios = (choice.log_prob(actions) - log_probs).exp()
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages).mean()
    value_loss = (critic(observations).squeeze(-1) - returns).square().mean()
    optimizer.zero_grad()
    (0.5 * value_loss - gain - entropy * choice.entropy().mean()).backward()
    nn.utils.clip_grad_norm_(parameters, 0.5)
    optimizer.step()


observed, _ = envs.reset(seed=args.seed)
for step in range(0, args.steps, ENVS * ROLLOUT):
    left = 1 - step / args.steps
    optimizer.param_groups[0]["lr"] = LEARNING_RATE * left
    entropy = FINAL_ENTROPY + (ENTROPY - FINAL_ENTROPY) * left
    rollout, observed = collect(observed)
    for _ in range(EPOCHS):
        for rows in torch.randperm(ENVS * ROLLOUT).split(MINIBATCH):
            update(*(column[rows] for column in rollout), entropy=entropy)

report("CleanRL-style PPO", lambda observations, masks: policy(observations, masks).mode)

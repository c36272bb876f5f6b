"""Tianshou's DQN on GardenShop-v1. Its Q-learning policies read the mask; its PPO does not."""

import argparse

import gymnasium as gym
import numpy as np
import torch
from report import report
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactoryLinear
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

from garden_gym.wrappers import MaskedObservation

ENVS, COLLECTED, UPDATES_PER_STEP = 100, 1000, 0.02

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=80_000)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)
np.random.seed(args.seed)


def make_env():
    return MaskedObservation(gym.make("GardenShop-v1"), library="tianshou")


envs = DummyVectorEnv([make_env] * ENVS)
envs.seed(args.seed * ENVS)  # Each env adds its own index.
observations, actions = make_env().observation_space["obs"], envs.action_space[0]

model = Net(state_shape=observations.shape, action_shape=actions.n, hidden_sizes=[64, 64])
policy = DiscreteQLearningPolicy(model=model, action_space=actions)
decay = LRSchedulerFactoryLinear(1, args.steps, round(1 / UPDATES_PER_STEP))  # It moves on at each update.
optimizer = AdamOptimizerFactory(lr=3e-3).with_lr_scheduler_factory(decay)
dqn = DQN(policy=policy, optim=optimizer, gamma=1.0, target_update_freq=100)  # Satisfaction is undiscounted.
dqn.run_training(
    OffPolicyTrainerParams(
        training_collector=Collector(dqn, envs, VectorReplayBuffer(args.steps, ENVS), exploration_noise=True),
        training_fn=lambda epoch, step: policy.set_eps_training(max(0.2, 1 - 5 * step / args.steps)),
        max_epochs=1,
        epoch_num_steps=args.steps,
        collection_step_num_env_steps=COLLECTED,
        update_step_num_gradient_steps_per_sample=UPDATES_PER_STEP,
        batch_size=512,
        show_progress=False,
        verbose=False,
    )
)

report("Tianshou DQN", lambda obs, mask: policy(Batch(obs=Batch(obs=obs, mask=mask), info={})).act)

"""RLlib's PPO with its action-masking module on GardenShop-v1, in one process.

`config.build_algo()` starts a local Ray cluster even when it has no remote workers. Its two parts,
the env runner and the learner, need none, so this file calls them itself.
"""

import argparse

import gymnasium as gym
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune import register_env
from report import report

from garden_gym.wrappers import MaskedObservation

BATCH = 2000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=80_000)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

register_env("shop", lambda _: MaskedObservation(gym.make("garden_gym:GardenShop-v1"), library="rllib"))
config = (
    PPOConfig()
    .environment("shop")
    .env_runners(num_env_runners=0, num_envs_per_env_runner=50)
    .rl_module(
        rl_module_spec=RLModuleSpec(
            module_class=ActionMaskingTorchRLModule,
            model_config={"fcnet_hiddens": [64, 64], "fcnet_activation": "relu"},
        )
    )
    .training(
        gamma=1.0,  # Satisfaction is undiscounted.
        lambda_=0.9,
        train_batch_size_per_learner=BATCH,
        lr=3e-3,
        # High at first: a question pays only once its answer is used.
        entropy_coeff=[[0, 0.08], [args.steps, 0.01]],
        use_kl_loss=False,
    )
    .debugging(seed=args.seed)
)

runner = SingleAgentEnvRunner(config=config)
learner = config.build_learner(spaces=runner.get_spaces())
for step in range(0, args.steps, BATCH):
    runner.set_state(learner.get_state(components="rl_module", inference_only=True))
    learner.update(
        episodes=runner.sample(num_timesteps=BATCH),
        timesteps={"num_env_steps_sampled_lifetime": step + BATCH},
        num_epochs=4,
        minibatch_size=250,
        shuffle_batch_per_epoch=True,
    )
    runner.get_metrics()  # Until this call, the runner keeps every finished episode.


def choose(observations, masks):
    observed = {"observations": torch.tensor(observations), "action_mask": torch.tensor(masks).float()}
    outputs = learner.module["default_policy"].forward_inference({"obs": observed})
    return outputs["action_dist_inputs"].argmax(dim=1)


report("RLlib PPO", choose)

"""The generated vector env's share of the CPU time in a short run of MaskablePPO on the training shops."""

import time
from dataclasses import replace

from gymnasium.vector import VectorWrapper

from garden_gym.experiments import make_sb3_env
from garden_gym.experiments._rl import models
from garden_gym.experiments._rl.settings import GENERATED_RECIPES


class Timed(VectorWrapper):
    spent = 0.0

    def step(self, actions):
        return self._timed(self.env.step, actions)

    def action_masks(self):
        return self._timed(self.env.action_masks)

    def _timed(self, method, *arguments):
        start, result = time.process_time(), method(*arguments)
        Timed.spent += time.process_time() - start
        return result


if __name__ == "__main__":
    settings = replace(GENERATED_RECIPES["maskable-ppo"], steps=80_000)
    env = make_sb3_env(settings.n_envs, shops="train", wrappers=[Timed])
    model = models.new_model(settings, env, None)
    with models.lean_torch(), models.logging(model, None):
        models.learn(model, replace(settings, steps=1), lambda: True)  # Loads the compiled step.
        Timed.spent, start, before = 0.0, time.process_time(), model.num_timesteps
        models.learn(model, settings, lambda: True)
    whole, steps = time.process_time() - start, model.num_timesteps - before
    print(f"training: {steps / whole:,.0f} steps a second; the env alone: {steps / Timed.spent:,.0f}")
    print(f"the env takes {Timed.spent / whole:.1%} of the time")
    assert Timed.spent < whole / 10

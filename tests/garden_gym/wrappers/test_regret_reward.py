import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from shops import REFERENCE

from garden_gym import Catalog, Customer, GardenShopEnv, InputError, Item, Population
from garden_gym._core.wording import action_name
from garden_gym.agents import make_agent
from garden_gym.wrappers import RegretReward


def test_rewards_by_hand():
    # After "x", the goals stand at 3 to 1. Telling, asking and being right is worth 0.9.
    catalog = Catalog(["kind", "size"], [Item("big", ("x", "b"), 3), Item("small", ("x", "s"), 1)])
    population = Population(types=[Customer(question_cost=0.1, cares=True)])
    env = RegretReward(GardenShopEnv(catalog, population))

    def rewards(*actions):
        env.reset(options={"goal": "big"})
        return [env.step(action)[1] for action in actions]

    assert rewards(2, 1, 3) == [0, 0, 0]
    assert rewards(2, 3) == pytest.approx([0, -0.15])
    assert rewards(4) == pytest.approx([0.25 - 0.3 - 0.9])
    assert rewards(0, 1, 3) == pytest.approx([-0.1, 0, -0.3])


def test_the_mean_return_is_minus_the_exact_regret():
    env, agent, returns = RegretReward(gym.make("GardenShop-v0")), make_agent("ask-all"), np.zeros(3_000)
    for episode in range(len(returns)):
        env.reset(seed=None if episode else 0)
        over = False
        while not over:
            _, reward, over, _, _ = env.step(agent.act(env.unwrapped.view()))
            returns[episode] += reward
    exact = REFERENCE["optimum"]["realistic"] - REFERENCE["agents"]["realistic"]["ask-all"]["satisfaction"]
    assert -returns.mean() == pytest.approx(exact, abs=4 * returns.std() / len(returns) ** 0.5)


def test_both_environments_pay_alike_and_keep_the_satisfaction():
    plain, draw = gym.make("GardenShop-v0"), random.Random(0)
    numbers, words = (RegretReward(gym.make(name)) for name in ("GardenShop-v0", "GardenShopText-v0"))
    for seed in range(40):
        keys, over = [env.reset(seed=seed)[1].keys() for env in (plain, numbers, words)][1:], False
        while not over:
            action = draw.randrange(7)
            _, satisfaction, over, _, _ = plain.step(action)
            steps = numbers.step(np.int64(action)), words.step(action_name(plain.catalog, action))
            for (_, reward, _, _, info), expected in zip(steps, keys, strict=True):
                assert type(reward) is float and reward == steps[0][1] == -info["regret"] <= 0
                assert info["satisfaction"] == satisfaction and info.keys() == expected


def test_unreadable_turns_cost_once_turns_are_short():
    env = RegretReward(gym.make("GardenShopText-v0"))
    env.reset(seed=0)
    rewards = [env.step("hm")[1] for _ in range(12)]
    assert rewards[:5] == [0] * 5 and rewards[-1] < -0.5


def test_it_says_when_it_is_not_exact_and_can_be_rebuilt():
    env = RegretReward(gym.make("GardenShop-v0"), budget=5)
    assert not env.exact and RegretReward(gym.make("GardenShop-v0")).exact
    twins = env, gym.make(env.spec), pickle.loads(pickle.dumps(env))
    for twin in twins:
        twin.reset(seed=1)
    (reward,) = {twin.step(0)[1] for twin in twins}
    assert reward < 0


def test_other_environments_are_refused():
    with pytest.raises(InputError, match="GardenShop-v0"):
        RegretReward(gym.make("CartPole-v1"))

"""The objects whose pickles, made by the first release, must open."""

import gymnasium as gym
from release_traces import MIXED, SMALL

from garden_gym import Customer, Outcome, Turn, load_catalog, load_population
from garden_gym.agents import VOI, MaxEntropy, Optimal
from garden_gym.experiments import evaluate, explain


def objects():
    env = gym.make("GardenShop-v0", catalog=SMALL, population=MIXED, max_turns=6)
    env.reset(seed=3, options={"customer": {"question_cost": 0.1}})
    for action in (2, 3, 2):
        env.step(action)
    view = env.view()
    env.step(view.recommend())
    return {
        "catalog": load_catalog("garden"),
        "population": load_population("realistic"),
        "customer": Customer(patience=2, question_cost=0.1, cares=True),
        "view": view,
        "turn": Turn(1, 4, 7, "ask color", False),
        "dialogue": env.dialogue(),
        "outcome": Outcome(success=True, question_cost=0.2, untold=True, left=False),
    }


def specs():
    env_ids = ("GardenShop-v0", "GardenShopText-v0", "GardenShopReturning-v0")
    return {name: gym.make(name, catalog=SMALL, population=MIXED, max_turns=6).spec for name in env_ids}


def agents():
    return {"voi": VOI(tell="last", noise=0.1), "max-entropy": MaxEntropy(questions=1), "optimal": Optimal()}


def results():
    evaluation = evaluate(["direct", "ask-all"], catalog=SMALL, population=MIXED, episodes=5)
    return {"evaluation": evaluation, "regrets": explain(objects()["dialogue"], population=MIXED)}

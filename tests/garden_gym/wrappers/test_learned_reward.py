"""The wrapper that pays a learned reward."""

import gymnasium as gym
import pytest

from garden_gym import InputError
from garden_gym.experiments import RewardModel
from garden_gym.wrappers import LearnedReward

MODEL = RewardModel(weights={"questions": -1, "left": -10, "told": 100, "agrees": 0})
IMPATIENT = {"customer": {"patience": 1, "question_cost": 0.1}}


@pytest.mark.parametrize(
    ("name", "actions"),
    [
        ("GardenShop-v0", [4, 1, 2]),
        ("GardenShopReturning-v0", [4, 1, 2]),
        ("GardenShopText-v0", ["tell", "ask color", "ask size"]),
    ],
)
def test_it_pays_the_model_when_a_dialogue_ends_and_keeps_the_truth(name, actions):
    env = LearnedReward(gym.make(name), MODEL)
    assert env.reset(seed=0, options=IMPATIENT)[1]["satisfaction"] == 0
    steps = [env.step(action) for action in actions]
    assert [step[1] for step in steps] == [0, 0, 88]
    assert [step[4]["satisfaction"] for step in steps] == pytest.approx([0, 0, -0.7])


@pytest.mark.parametrize("name", ["GardenShop-v1", "GardenShopReturning-v1"])
def test_under_v1_a_refusal_ends_nothing_and_a_hand_over_is_paid(name):
    population = {"base": "everyday", "retry": 1, "opens": 1, "indifferent": 0}
    env = LearnedReward(
        gym.make(name, population=population), lambda said: len(said.turns) + said.handed_over
    )
    env.reset(seed=0, options=IMPATIENT)
    view = env.unwrapped.view()
    wrong = view.recommend("plum" if view.stated["category"] != "fruit" else "pea")
    steps = [env.step(action) for action in (wrong, 48)]
    assert [step[1] for step in steps] == [0, 3]
    assert [step[4]["satisfaction"] for step in steps] == pytest.approx([0, 1 - 0.1 - 0.25])


@pytest.mark.parametrize("name", ["GardenShop-v0", "GardenShop-v1"])
def test_the_model_sees_nothing_hidden(name):
    seen = []
    env = LearnedReward(gym.make(name, population="realistic"), lambda dialogue: seen.append(dialogue) or 1.0)
    env.reset(seed=0)
    env.step(5)
    assert [(d.goal, d.customer, d.outcome, d.rating, d.recommended) for d in seen] == [(None,) * 4 + (0,)]


def test_its_spec_makes_it_again():
    env = gym.make(LearnedReward(gym.make("GardenShop-v0"), MODEL).spec)
    env.reset(seed=0)
    env.step(4)
    assert env.step(5)[1] == 100


def test_what_it_cannot_use_is_refused():
    with pytest.raises(InputError, match=r"RewardModel\.load"):
        LearnedReward(gym.make("GardenShop-v0"), "model.json")
    with pytest.raises(InputError, match="garden-gym environment"):
        LearnedReward(gym.make("CartPole-v1"), MODEL)
    env = LearnedReward(gym.make("GardenShop-v0"), lambda dialogue: float("nan"))
    env.reset(seed=0)
    with pytest.raises(InputError, match="finite"):
        env.step(5)

"""What users saved with the first release still opens."""

import dataclasses
import pickle

import gymnasium as gym
import pytest
from gymnasium.envs.registration import load_env_creator
from release_pickles import agents, objects, results, specs
from release_traces import SHOP, plain, scalar
from shops import ROOT

import garden_gym
from garden_gym.agents import Optimal

ENTRY_POINTS = [
    "garden_gym._env:GardenShopEnv",
    "garden_gym._vector:GardenShopVectorEnv",
    "garden_gym._returning:GardenShopReturningEnv",
    "garden_gym._text:GardenShopTextEnv",
]


def opened(name):
    return pickle.loads((ROOT / f"tests/data/release/{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["catalog", "population", "customer", "view", "turn", "dialogue", "outcome"])
def test_a_pickled_object_equals_todays(name):
    old, new = opened("objects")[name], objects()[name]
    assert type(old) is type(new) and old == new and hash(old) == hash(new) and repr(old) == repr(new)
    if dataclasses.is_dataclass(new):  # Equality skips some fields, and a pickle lacks any that is newer.
        for field in dataclasses.fields(new):
            assert getattr(old, field.name) == getattr(new, field.name)


def test_pickled_objects_still_work():
    old, new = opened("objects"), objects()

    def uses(saved):
        view, dialogue = saved["view"], saved["dialogue"]
        shop = {"catalog": saved["catalog"], "population": saved["population"]}
        asked = [view.to_observation(), view.action_mask(), view.belief(noise=0.1), view.after(0, 0)]
        fingerprints = [part.fingerprint for part in shop.values()]
        return plain(
            [view, *asked, dialogue, dialogue.transcript(), *fingerprints, *scalar(SHOP, shop, steps=20)]
        )

    assert uses(old) == uses(new)
    action, answer, volunteered, text, unsure = old["turn"]
    assert (action, answer, volunteered, text, unsure) == (1, 4, 7, "ask color", False)


@pytest.mark.parametrize("env_id", ["GardenShop-v0", "GardenShopText-v0", "GardenShopReturning-v0"])
def test_a_pickled_spec_makes_todays_environment(env_id):
    old, new = opened("specs")[env_id], specs()[env_id]
    assert old.id == new.id and old.kwargs.keys() <= new.kwargs.keys()
    first, second = gym.make(old), gym.make(new)
    assert type(first) is type(second) and first.observation_space == second.observation_space
    assert plain(first.reset(seed=1)) == plain(second.reset(seed=1))


def test_a_pickled_spec_makes_the_native_vector_environment():
    env = gym.make_vec(opened("specs")[SHOP], 2)
    assert type(env) is garden_gym.GardenShopVectorEnv and env.max_turns == 6


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_a_released_entry_point_loads(entry_point):
    assert load_env_creator(entry_point) is getattr(garden_gym, entry_point.partition(":")[2])


def test_a_pickled_agent_acts_as_todays_under_both_rules():
    garden = garden_gym.load_catalog("garden")
    for name, old in opened("agents").items():
        for rules in ("v0", "v1"):
            view = garden_gym.View.from_names(garden, opening={"category": "fruit"}, rules=rules)
            new = Optimal("realistic") if name == "optimal" else agents()[name]
            assert type(old) is type(new) and old.act(view) == new.act(view)


def test_pickled_results_equal_todays():
    old, new = opened("results"), results()
    assert [turn.verdict for turn in old["regrets"]] == [turn.verdict for turn in new["regrets"]]
    assert repr(old["evaluation"]) == repr(new["evaluation"])
    assert old["evaluation"].to_dict().keys() == new["evaluation"].to_dict().keys()

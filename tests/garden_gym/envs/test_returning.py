"""GardenShopReturning-v0."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from shops import no_warnings

from garden_gym import Customer, InputError
from garden_gym.agents import Bayes
from garden_gym.experiments import personalize

ID = "GardenShopReturning-v0"
TELL = 4


def ask_until_they_leave(env):
    while not (step := env.step(1))[4]["visit_over"]:
        assert step[1] == 0
    return step


@pytest.mark.parametrize("settings", [{}, {"rating_noise": 0.5, "rating_chance": 0.5, "render_mode": "ansi"}])
def test_it_passes_the_checker(settings):
    with no_warnings():
        check_env(gym.make(ID, visits=3, **settings).unwrapped)


def test_the_last_visit_is_in_the_observation():
    env = gym.make(ID, visits=2)
    observation, _ = env.reset(
        seed=0, options={"customer": Customer(patience=2, question_cost=0.1, cares=True)}
    )
    assert observation.shape == (45,) and not observation[-6:].any()

    observation, reward, terminated, _, info = ask_until_they_leave(env)
    assert reward == pytest.approx(-0.3 - 0.3 - 0.5) and not terminated
    assert observation[-6:] == pytest.approx([-1.1, 1, 3, 0, 1, 0.5])
    assert observation[:12].any() and not observation[12:39].any()
    assert set(info) == {"action_mask", "visit_over", "visits_done"}

    env.step(TELL)
    observation, reward, terminated, truncated, info = ask_until_they_leave(env)
    assert observation[-6:] == pytest.approx([-0.8, 1, 3, 1, 1, 1])
    assert (terminated, truncated, info["visits_done"]) == (True, False, 2)
    with pytest.raises(ResetNeeded):
        env.step(TELL)


def test_ratings_are_noisy_and_missing_as_set_and_rewards_are_not():
    env = gym.make(ID, visits=2_000, rating_noise=0.2, rating_chance=0.7).unwrapped
    env.reset(seed=1, options={"customer": {"patience": 0}})
    errors = []
    for _ in range(2_000):
        observation, reward, *_ = env.step(0)
        visit = env.last_visit()
        assert reward == -0.5 and (visit.goal, visit.customer, visit.outcome) == (None, None, None)
        assert observation[-5] == (visit.rating is not None) and observation in env.observation_space
        errors += [] if visit.rating is None else [visit.rating - reward]
    assert len(errors) == pytest.approx(1_400, abs=80)
    assert (np.mean(errors), np.std(errors)) == pytest.approx((0, 0.2), abs=0.02)


def test_its_episodes_are_the_customers_of_the_study():
    env = gym.make(ID, visits=6, rating_noise=0.1, rating_chance=0.8).unwrapped
    scores = []
    for episode in range(4):
        env.reset(seed=5 if episode == 0 else None)
        personalizer, terminated = Bayes(rating_noise=0.1), False
        while not terminated:
            _, reward, terminated, _, info = env.step(personalizer.choose().act(env.view()))
            if info["visit_over"]:
                personalizer.learn(env.last_visit())
                scores.append(reward)
    study = personalize("bayes", customers=4, visits=6, rating_noise=0.1, rating_chance=0.8, seed=5)
    assert scores == study["bayes"].scores.ravel().tolist()


@pytest.mark.parametrize("settings", [{"visits": 0}, {"rating_noise": -1}, {"rating_chance": 2}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        gym.make(ID, **settings)


def test_calls_out_of_order_and_foreign_options_are_refused():
    env = gym.make(ID).unwrapped
    with pytest.raises(ResetNeeded):
        env.step(0)
    with pytest.raises(InputError, match="reset option 'goal'"):
        env.reset(options={"goal": "plum"})
    env.reset()
    with pytest.raises(InputError, match="no visit is over"):
        env.last_visit()


def test_a_copy_made_during_a_visit_goes_on_as_the_original():
    env = gym.make("GardenShopReturning-v0", visits=5, rating_noise=0.3)
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    for _ in range(5):
        assert env.step(7)[0].tolist() == twin.step(7)[0].tolist()

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from garden_gym import InputError, Population
from garden_gym.wrappers import MemoryObservation, VectorMemoryObservation

TELL, HAND_OVER = 4, 48


def served(rules, patience, max_turns=None, **traits):
    population = Population.independent(patience=patience, **traits)
    env = gym.make(f"GardenShopReturning-{rules}", population=population, max_turns=max_turns)
    env = MemoryObservation(env)
    assert env.reset(seed=0)[0][-5:].tolist() == [0, 1, 0, 0, 0]
    return env, lambda *actions: [env.step(action)[0][-5:].tolist() for action in actions][-1]


def test_it_counts_the_demands_that_they_sat_through_until_they_warn():
    env, after = served("v1", 3, warn=1)
    assert after(1, TELL) == [0, 1, 0, 0, 0]
    assert after(HAND_OVER) == [2, 1, 0, 1, 1]
    assert after(1) == [2, 1, 0, 1, 0]
    assert after(2) == [2, 1, 0, 0, 0]
    assert after(HAND_OVER) == after(1, HAND_OVER) == [2, 0.5, 0, 1, 1]
    assert after(1, 2, 3, HAND_OVER) == after(HAND_OVER) == [3, 1, 1, 1, 1]
    assert env.reset()[0][-5:].tolist() == [0, 1, 0, 0, 0]


@pytest.mark.parametrize("rules", ["v0", "v1"])
def test_leaving_shows_the_limit_unless_the_turns_ran_out(rules):
    assert served(rules, 1)[1](1, 2) == [1, 1, 1, 1, 0]
    assert served(rules, 9, max_turns=3)[1](1, 2, 3) == [2, 1, 0, 1, 1]


def test_under_v0_a_tell_that_uses_up_the_turns_shows_no_limit():
    assert served("v0", 9, max_turns=4)[1](1, 2, 3, TELL)[2] == 0


def test_leaving_after_a_refusal_shows_no_limit():
    env, after = served("v1", 9, retry=1, opens=1)
    shop = env.unwrapped
    wrong = next(
        n for n, item in enumerate(shop.catalog.items) if item.values[0] != shop.view().stated["category"]
    )
    assert after(1, TELL + 1 + wrong, 2) == [1, 1, 0, 1, 0]


@pytest.mark.parametrize("rules", ["v0", "v1"])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_form_equals_the_single_one_in_every_autoreset_mode(rules, mode):
    def make(**options):
        name, vector = f"GardenShopReturning-{rules}", {"autoreset_mode": mode}
        return gym.make_vec(name, 3, vectorization_mode="sync", vector_kwargs=vector, visits=3, **options)

    ours, singles = VectorMemoryObservation(make()), make(wrappers=[MemoryObservation])
    assert (ours.reset(seed=0)[0] == singles.reset(seed=0)[0]).all()
    for actions in np.random.default_rng(0).integers(7, size=(40, 3)):
        (observations, _, over, _, info), expected = ours.step(actions), singles.step(actions)
        assert (observations == expected[0]).all() and observations in ours.observation_space
        if over.any() and mode is AutoresetMode.SAME_STEP:
            assert (np.stack(info["final_obs"][over]) == np.stack(expected[4]["final_obs"][over])).all()
        if over.any() and mode is AutoresetMode.DISABLED:
            first, second = (envs.reset(options={"reset_mask": over})[0] for envs in (ours, singles))
            assert (first == second).all()


def test_what_it_remembers_is_true_of_the_customer():
    envs = VectorMemoryObservation(gym.make_vec("GardenShopReturning-v1", 200, visits=1_000))
    envs.reset(seed=0, options={"customer": {"patience": 3}})
    for actions in np.random.default_rng(0).integers(9, size=(20, 200)):
        most, _, limit = envs.step(actions)[0][:, -5:-2].T
        assert (most <= 3).all() and (most[limit == 1] == 3).all()
    assert 0.2 < limit.mean() < 1


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_it_passes_the_checker_and_survives_a_spec():
    env = MemoryObservation(gym.make("GardenShopReturning-v1", visits=3))
    check_env(env, skip_render_check=True)
    assert gym.make(env.spec).observation_space.shape == (91,)


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda: MemoryObservation(gym.make("GardenShop-v1")), "GardenShopReturning"),
        (lambda: MemoryObservation(MemoryObservation(gym.make("GardenShopReturning-v1"))), "before other"),
        (lambda: MemoryObservation(gym.make("CartPole-v1")), "garden-gym environment"),
        (lambda: MemoryObservation(gym.make_vec("GardenShopReturning-v1", 2)), "VectorMemoryObservation"),
        (lambda: VectorMemoryObservation(gym.make("GardenShopReturning-v1")), "single environment"),
    ],
)
def test_the_wrong_environment_is_refused(wrap, message):
    with pytest.raises(InputError, match=message):
        wrap()

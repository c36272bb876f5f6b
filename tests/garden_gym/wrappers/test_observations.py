import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from shops import no_warnings, small_shop

from garden_gym import GardenShopEnv, InputError, View, load_catalog
from garden_gym.experiments._rl.speed import mixed_actions
from garden_gym.wrappers._belief import BeliefObservation, VectorBeliefObservation
from garden_gym.wrappers._masked import MaskedObservation, VectorMaskedObservation

GARDEN = load_catalog("garden")


def expected_belief(view, noise):
    attributes = view.catalog.attributes
    flags = [name in said for said in (view.stated, view.answers) for name in attributes]
    numbers = [*view.belief(noise=noise), *flags, view.questions, view.told, view.turns]
    return pytest.approx(list(map(float, numbers)), abs=1e-6)


@pytest.mark.parametrize("noise", [None, 0, 0.3, 1])
@pytest.mark.parametrize("seed", range(15))
def test_the_belief_is_that_of_the_view(seed, noise):
    catalog, population, max_turns = small_shop(seed)
    shop = GardenShopEnv(catalog, population, max_turns=max_turns)
    env, rng = BeliefObservation(shop, noise=noise), np.random.default_rng(seed)
    belief, _ = env.reset(seed=seed)
    for action in mixed_actions(catalog, 40, rng):
        belief, _, over, _, _ = env.step(action)
        assert belief in env.observation_space
        assert belief.tolist() == expected_belief(shop.view(), population.noise if noise is None else noise)
        if over:
            env.reset(options={"goal": rng.integers(len(catalog))})  # Also goals that nobody wants.


@pytest.mark.parametrize(
    "wrap",
    [BeliefObservation, MaskedObservation, lambda env: MaskedObservation(BeliefObservation(env, noise=0))],
)
def test_gymnasiums_checker_passes_and_the_spec_rebuilds_the_wrappers(wrap):
    env = wrap(gym.make("GardenShop-v0"))
    with no_warnings():
        warnings.filterwarnings("ignore", ".*different from the unwrapped")
        check_env(env, skip_render_check=True)
    assert gym.make(env.spec).observation_space == env.observation_space


def test_the_dict_holds_the_observation_and_its_mask():
    env = MaskedObservation(gym.wrappers.RecordEpisodeStatistics(gym.make("GardenShop-v0")))
    env.reset(seed=0)
    observed, _, _, _, info = env.step(4)
    view = env.unwrapped.view()
    assert (observed["observation"] == view.to_observation()).all()
    assert (observed["action_mask"] == view.action_mask()).all() and observed["action_mask"] is not info[
        "action_mask"
    ]


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_forms_rewrite_every_observation_in_every_mode(mode, native):
    def make():
        if native:
            return gym.make_vec("GardenShop-v0", 5, autoreset_mode=mode)
        return gym.make_vec("GardenShop-v0", 5, "sync", {"autoreset_mode": mode})

    def check(raw, belief, mask):
        view = View.from_observation(raw, GARDEN)
        assert belief.tolist() == expected_belief(view, 0.1) and (mask == view.action_mask()).all()

    def check_batch(raw, observed):
        assert observed in envs.observation_space and (envs.action_masks() == observed["action_mask"]).all()
        for row in zip(raw, observed["observation"], observed["action_mask"], strict=True):
            check(*row)

    plain, envs = make(), VectorMaskedObservation(VectorBeliefObservation(make()))
    check_batch(plain.reset(seed=0)[0], envs.reset(seed=0)[0])
    for actions in mixed_actions(GARDEN, (12, 5), np.random.default_rng(0)):
        (raw, _, over, _, raw_info), (observed, *_, info) = plain.step(actions), envs.step(actions)
        check_batch(raw, observed)
        if mode is AutoresetMode.SAME_STEP:
            for i in over.nonzero()[0]:
                check(
                    raw_info["final_obs"][i], *map(info["final_obs"][i].get, ["observation", "action_mask"])
                )
        if mode is AutoresetMode.DISABLED and over.any():
            check_batch(*(own.reset(options={"reset_mask": over})[0] for own in (plain, envs)))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: BeliefObservation(gym.make("CartPole-v1")), "garden-gym environment"),
        (lambda: BeliefObservation(MaskedObservation(GardenShopEnv())), "before other wrappers"),
        (lambda: BeliefObservation(GardenShopEnv(), noise=2), "from 0 to 1"),
        (lambda: BeliefObservation(gym.make_vec("GardenShop-v0", 2)), "VectorBeliefObservation"),
        (lambda: MaskedObservation(gym.make_vec("GardenShop-v0", 2)), "VectorMaskedObservation"),
    ],
)
def test_misuse_names_the_fix(build, message):
    with pytest.raises(InputError, match=message):
        build()

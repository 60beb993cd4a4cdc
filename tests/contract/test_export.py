import ast
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import advisor
from advisor import Design, InputError
from advisor.policies.acting import act
from tests.support import USER_ENVS, command, refusal

MIXED = """
import gymnasium as gym, numpy as np
from gymnasium import spaces

class Mixed(gym.Env):
    def __init__(self, actions, label=""):
        self.action_space = {
            "one": spaces.Discrete(4, start=-1),
            "many": spaces.MultiDiscrete([2, 5]),
            "flags": spaces.MultiBinary(2),
            "box": spaces.Box(np.float32([0, -30]), np.float32([5, 10])),
            "nested": spaces.Dict(a=spaces.Discrete(2)),
        }[actions]
        self.observation_space = spaces.Dict(
            level=spaces.Box(-500, 900, (2,)), parts=spaces.Tuple([spaces.Discrete(5, start=2), spaces.Discrete(2)])
        )
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observe(0), {}
    def observe(self, push):
        level = np.float32(self.np_random.uniform(-400, 800, 2) + push)
        return {"level": level, "parts": (self.np_random.integers(2, 7), self.np_random.integers(2))}
    def step(self, action):
        assert self.action_space.contains(action), action
        push = 0 if isinstance(action, dict) else float(np.sum(action))
        return self.observe(push), 40 + push, False, False, {}
"""


@pytest.fixture
def mixed():
    Path("mixed.py").write_text(MIXED)
    return "mixed.py:Mixed"


def defined_by(script):
    names = {"__name__": "script"}
    exec(script, names)
    return names


@pytest.mark.parametrize(
    ("learner", "actions", "params"),
    [
        ("ppo", "one", {"history": 3}),
        ("ppo", "box", {"history": 2, "scaling": "standard"}),
        ("ppo", "flags", {"scaling": "none", "reward_scaling": "none"}),
        ("ppo", "many", {"history": 2, "ordered_actions": True}),
        ("dqn", "many", {"history": 2, "action_repeat": 3}),
        ("dqn", "box", {"history": 2, "action_grid": 5}),
    ],
)
def test_the_scripts_wrappers_show_and_do_what_our_adapters_would(mixed, learner, actions, params):
    options = {"env_kwargs": {"actions": actions}, "max_episode_steps": 40}
    policy = advisor.train(Design(learner, "mlp", params), mixed, steps=300, **options)
    policy.recipe.save(Path("design.yaml"))
    wrapped, plain = defined_by(advisor.export("design.yaml"))["make_env"](), defined_by(MIXED)["Mixed"](actions)
    (shown, _), (observation, _) = wrapped.reset(seed=1), plain.reset(seed=1)
    actor, state, gain = policy.actor, None, 1 / policy.interface.scales.reward
    for step in range(8):
        for held in range(policy.design.params["action_repeat"]):
            flat = np.concatenate([observation["level"], observation["parts"]], dtype=float)
            act(actor, flat, np.ones(actor.adapter.decoder.levels.sum(), bool), step == held == 0)
            action, state = policy.predict(observation, state)
            observation, reward, *_ = plain.step(action)
        np.testing.assert_allclose(shown, actor.adapter.inputs, atol=1e-5)
        decision, space = actor.adapter.decoder.decision, wrapped.action_space
        decision = decision.clip(-1, 1) if isinstance(space, spaces.Box) else decision.astype(int)
        shown, scaled, *_ = wrapped.step(decision.reshape(space.shape)[()])
        unit = 1 if params.get("reward_scaling") == "none" else gain
        assert scaled == pytest.approx(reward * unit * params.get("action_repeat", 1), rel=1e-5)


def test_the_command_prints_a_script_with_the_designs_settings():
    Path("design.yaml").write_text(
        "{learner: dqn, approximator: mlp, env: advisor/CartPole, steps: 4000, planned_steps: 8000,"
        " params: {double: true, action_repeat: 4, scaling: running, net_arch: [32], exploration_fraction: 0.2}}"
    )
    script = command("export", "design.yaml", "--to", "sb3").stdout
    calls = {ast.unparse(node.func): node for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Call)}
    arguments = {keyword.arg: ast.unparse(keyword.value) for keyword in calls["DQN"].keywords}
    assert arguments["exploration_fraction"] == "0.4" and "net_arch=[32]" in arguments["policy_kwargs"]
    assert {"VecNormalize", "model.q_net_target.register_forward_hook"} <= calls.keys()
    names = defined_by(script)
    assert names["STEPS"] == 1000 and names["make_env"]().action_space == gym.spaces.Discrete(2)


# The arguments of Stable-Baselines3 2.7 that our parameters may become.
_SHARED = "learning_rate batch_size gamma n_steps policy_kwargs seed device "
_OFF_POLICY = "buffer_size learning_starts tau train_freq gradient_steps target_update_interval "
KNOWN = {
    "ppo": "n_epochs gae_lambda clip_range normalize_advantage ent_coef vf_coef max_grad_norm target_kl",
    "dqn": _OFF_POLICY + "exploration_fraction exploration_initial_eps exploration_final_eps max_grad_norm",
    "sac": _OFF_POLICY + "ent_coef target_entropy",
}


def arguments_of(script, name):
    calls = {ast.unparse(node.func): node for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Call)}
    return {keyword.arg: ast.unparse(keyword.value) for keyword in calls[name].keywords}


@pytest.mark.parametrize("learner", KNOWN)
def test_the_script_passes_only_arguments_that_the_library_has(learner):
    script = advisor.export(Design(learner, "mlp"), "Pendulum")
    assert arguments_of(script, learner.upper()).keys() == set((_SHARED + KNOWN[learner]).split())


def test_several_environments_and_a_falling_rate_carry_over():
    script = advisor.export(Design("ppo", "mlp", {"n_envs": 4, "lr_schedule": "linear"}), "Pendulum")
    rate = eval(arguments_of(script, "PPO")["learning_rate"])
    assert "make_env(Monitor)] * 4)" in script and [rate(1), rate(0.5)] == pytest.approx([3e-4, 1.5e-4])


def test_a_part_without_a_counterpart_is_named(mixed):
    Path("design.yaml").write_text("{learner: sarsa, approximator: tiles, env: MountainCar}")
    assert "no counterpart of sarsa + tiles" in refusal("export", "design.yaml")
    ppo = Design("ppo", "mlp")
    with pytest.raises(InputError, match="Dict or Tuple of actions"):
        advisor.export(ppo, mixed, env_kwargs={"actions": "nested"})
    with pytest.raises(InputError, match="action masks"):
        advisor.export(ppo, "Taxi")
    with pytest.raises(InputError, match=r"counterpart of ppo \+ recurrent"):
        advisor.export(Design("ppo", "recurrent"), "CartPole")
    with pytest.raises(InputError, match="counterpart of policy_delay=2, critic_norm=True"):
        advisor.export(Design("sac", "mlp", {"policy_delay": 2, "critic_norm": True}), "Pendulum")
    with pytest.raises(InputError, match="Give --env"):
        advisor.export(ppo)
    with pytest.raises(InputError, match="Unknown form to export to"):
        advisor.export(ppo, f"{USER_ENVS}:Anything", to="rllib")


def test_users_text_stays_text_in_the_script(mixed):
    label = '"""\')\nraise SystemExit # {{ 1 }}'
    script = advisor.export(Design("sac", "mlp"), mixed, env_kwargs={"actions": "box", "label": label})
    assert defined_by(script)["make_env"]().action_space == spaces.Box(-1, 1, (2,))

"""The code that uses a result's policy, for its report. Users' names enter it only through `repr`."""

from advisor.reporting.result import Result

_LOADING = """import advisor

policy = advisor.load("policy.npz")  # beside this report
"""
_PLAYING = """{making}
observation, info = env.reset({options})
state, total = None, 0
for step in range({limit}):
    action, state = policy.predict(observation, state{mask})
    observation, reward, terminated, truncated, info = env.step(action)
    total += reward
    if terminated or truncated:
        break
print(total)"""


def snippet(result: Result) -> str:
    assert result.policy
    recipe = result.policy.recipe
    if result.log:
        arguments = ", ".join(
            [repr(result.log["example"]), *[f"action_masks={result.log['mask']!r}"] * bool(result.log["mask"])]
        )
        return f"{_LOADING}action, _ = policy.predict({arguments})\nprint(action)"
    return _LOADING + _PLAYING.format(
        making=f"env = advisor.make_env(policy, {result.whole_env_name!r})"
        if recipe.env
        else "# env is your environment",
        options="options=policy.recipe.reset_options" if recipe.reset_options else "",
        limit=recipe.episode_limit,
        mask=f", action_masks={result.mask_code}" if result.policy.interface.masked else "",
    )

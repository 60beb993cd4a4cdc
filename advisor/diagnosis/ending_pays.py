"""The best policy ends its episodes early, in a way that is no success."""

from collections.abc import Iterator

import numpy as np

from advisor.diagnosis.evidence import Evidence, Finding, ends_well, usual_rewards, verdict_of

KIND = "ending-pays"


def check(evidence: Evidence) -> Iterator[Finding]:
    own, random = evidence.scored(evidence.own), evidence.scored(evidence.random, fewest=2)
    usual = usual_rewards(evidence.random)
    ended = [each for each in evidence.own if each.terminated and not ends_well(each, usual)]
    if len(ended) < 0.6 * own.episodes or usual.mean() >= 0 or own.mean <= random.mean:
        return
    length, random_length = np.mean(list(map(len, ended))), np.mean(list(map(len, evidence.random[: random.episodes])))
    if length > 0.8 * random_length:
        return
    if len(verdicts := list(filter(None, map(verdict_of, ended)))) > len(ended) / 2:
        subject, proof = verdicts[0][1], f"info[{verdicts[0][1]!r}] says that this is no success"
    else:
        action, episodes = evidence.best_constant
        constant = evidence.scored(episodes)
        gain = own.mean - random.mean
        if (own - constant).mean > 0.15 * gain or not all(each.terminated for each in episodes[:4]):
            return
        subject, proof = "reward", f"the constant action {evidence.action_in_words(action)} gets there too"
    yield Finding(
        KIND,
        subject,
        f"The policy ended {len(ended)} of {own.episodes} episodes after about {length:.3g} steps, where random play "
        f"lasts {random_length:.3g}, and {proof}. A step costs {-usual.mean():.3g} on average, and the last one "
        f"pays {np.mean([each.rewards[-1] for each in ended]):.3g}.",
        "Charge more for that ending than the rest of an episode would cost, or pay for each step that is survived.",
    )

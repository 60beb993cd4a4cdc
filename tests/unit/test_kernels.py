from advisor.kernels import compiling
from advisor.learners import LEARNERS


def test_editing_a_learner_changes_the_cache_key_of_that_learner_alone(monkeypatch):
    def keys():
        compiling._source_hash.cache_clear()
        return {name: compiling._source_hash(each.kernels[0].function.__module__) for name, each in LEARNERS.items()}

    before, source = keys(), compiling._source
    for edited, expected in (("learners.deep.ppo", {"ppo"}), ("nn.network", {"ppo", "dqn", "sac"})):
        with monkeypatch.context() as patch:
            patch.setattr(compiling, "_source", lambda name, edited=edited: source(name) + str(name.endswith(edited)))
            after = keys()
            patch.setattr(compiling, "_source", lambda name: source(name) + "False")
            assert {name for name, key in keys().items() if key != after[name]} == expected
    assert keys() == before

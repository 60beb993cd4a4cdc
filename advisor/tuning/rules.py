"""Every number by which a budget is spent. `benchmarks/scheduling.py` measures what the rules are worth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    """A share is of what is left when its stage begins."""

    # Successive halving: race the ranking's first few, and halve them at each rung.
    race_share: float = 0.3
    candidates: int = 12
    candidates_per_doubling: int = 2  # of the budget scale
    most_candidates: int = 28
    # Where the budget outlasts the recorded runs, further designs of one pair yield to the first of another.
    designs_of_one_pair: int = 2
    recorded_steps: int = 2**21
    # From here on, a Python environment's networks are those with long records on other people's environments.
    long_run_seconds: float = 10.0
    survivors: int = 4
    first_rung: float = 1 / 6  # the least share of the steps that a design should need
    race_points: int = 8
    # A rung is short and the ranking is for the whole budget, so its favourite goes on even from behind.
    promotes_favourite: bool = True
    # Within so many standard errors, the ranking's order decides between two trials.
    prior_weight: float = 3.0
    # A trial is credited with this share of what its design's expected curve has still to gain.
    credit: float = 0.5
    # Where a validation has fewer episodes than this, the returns of training count as much.
    few_episodes: int = 8
    # A trial has learned once it passes random play by so many standard errors.
    learned_errors: float = 3.0
    # While none has, the favourite trains on, and designs of other kinds take turns beside it.
    promising_errors: float = 1.5  # a lead of so many may be a slow start, and then time is better spent on training
    explore_share: float = 0.2
    explore_rounds: int = 2
    # Optuna searches around the survivors, if enough trials fit and their validations can be told apart.
    search_share: float = 0.5
    search_starts: int = 3
    fewest_search_trials: int = 8
    most_search_trials: int = 40  # at full length, for each worker
    search_length: float = 1.5  # times what the race's leader took to learn
    most_noise: float = 0.025  # in comparing two validations, as a share of the gain over random play
    search_points: int = 5
    # Median pruning: after this share of its length, a searched trial below the median is stopped.
    first_look: float = 0.4
    trials_before_pruning: int = 4
    # Searched designs that passed the race's leader start again on fresh seeds, beside the race's best.
    finalists: int = 4
    confirm_share: float = 0.4
    confirm_points: int = 12
    # The leaders train on.
    extend_points: int = 40
    # A leader is still climbing if it took this share of its training to learn. It then gets every core.
    climbing: float = 0.3
    duel_share: float = 0.15  # for which the best few go on alone before that
    team_points: int = 10  # the other cores wait for each validation
    least_rows_of_a_core: int = 32  # of a minibatch
    # A best validation is partly luck, so the best few policies play new episodes.
    selection_share: float = 0.08
    compared_policies: int = 4
    # The final score is reserved first.
    scoring_share: float = 0.04
    most_scoring_share: float = 0.3
    scoring_episodes: int = 1000
    # So is the diagnosis, with the other episodes that the report shows.
    review_share: float = 0.03
    most_review_steps: int = 40_000
    # A validation takes this share of the budget, and all of them this share of an interval.
    validation_size: float = 0.004
    validation_share: float = 0.2
    most_validation_steps: int = 60_000
    # Stop early once so many learners agree on a return that none has passed for this share of the budget.
    agreeing_learners: int = 3
    patience: float = 0.25
    most_patience_seconds: float = 60.0
    # Under the online objective, every trial takes the same steps, and designs are compared over seeds.
    online_trials: int = 150
    online_episodes: int = 500
    online_race_seeds: int = 2
    online_confirm_seeds: int = 10
    online_score_seeds: int = 20
    # What a fault may cost.
    longest_interval_seconds: float = 15.0
    most_failures_in_a_row: int = 3
    kept_policies: int = 8


FOR_DIAGNOSIS = Rules(review_share=0.3, most_review_steps=400_000)  # where the findings matter more than the policy

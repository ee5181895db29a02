"""A run's own budget as plain figures, which are kept with its ending."""

from checkrein.policy.decider import Policy


def run_limits(policy: Policy) -> dict[str, float]:
    """Where a baseline sets one too, the lower."""
    limits: dict[str, float] = {}
    for member in policy.members:
        budget = member.settings.limits.run
        for name in sorted(budget.model_fields_set - {"per_tool"}):
            if (most := getattr(budget, name)) is not None:
                limits[name] = min(most, limits.get(name, most))
    return limits

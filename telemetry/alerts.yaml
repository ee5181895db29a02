groups:
  - name: checkrein
    rules:
      # A ceiling is there to catch a runaway. A run that reaches it is a fault to look into, and no normal ending.
      - alert: CheckreinTurnCeilingReached
        expr: sum(increase(checkrein_limits_reached_total{limit=~"limits[.](run|session|key)[.]turns"}[10m])) > 0
        labels: {severity: page}
        annotations:
          summary: A run was stopped at its ceiling of turns.

      - alert: CheckreinDenialSpike
        expr: |
          sum(increase(checkrein_denials_total[10m])) > 10
          and sum(rate(checkrein_denials_total[10m])) > 5 * (sum(rate(checkrein_denials_total[1h] offset 10m)) or vector(0))
        labels: {severity: warning}
        annotations:
          summary: Calls are being denied five times as often as in the hour before.

      - alert: CheckreinPolicyNotLoaded
        expr: min(checkrein_policy_current) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The policy on disk does not load, so an older one is in force.

      - alert: CheckreinConfigNotLoaded
        expr: min(checkrein_config_current) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The teams or a provider key on disk do not load, so older ones are in force.

      - alert: CheckreinWebhookFailing
        expr: |
          sum by (team) (increase(checkrein_webhook_messages_total{outcome="failed"}[5m])) > 0
          unless sum by (team) (increase(checkrein_webhook_messages_total{outcome="delivered"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A webhook takes no messages, so people may not hear of waiting calls.

      - alert: CheckreinApprovalStale
        expr: max(checkrein_approval_oldest_pending_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: A call has waited more than ten minutes for a person.

      # Every replica reports the same budget, so `min` leaves one alert for each. Route it by its `team` label.
      - alert: CheckreinBudgetNearlySpent
        expr: min by (scope, team, key, unit) (checkrein_budget_remaining / (checkrein_budget_limit > 0)) <= 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.scope }} {{ or $labels.key $labels.team }} has at most a tenth of its {{ $labels.unit }} left."

      - alert: CheckreinStoreDown
        expr: min(checkrein_store_up) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The store does not answer, so no call is being released.

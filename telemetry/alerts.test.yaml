# promtool test rules telemetry/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: each alert is quiet before its cause and fires after it
    interval: 1m
    input_series:
      - {series: 'checkrein_limits_reached_total{limit="limits.run.turns"}', values: 0x59 1x30}
      - {series: 'checkrein_limits_reached_total{limit="limits.run.usd"}', values: 0+1x90}
      - {series: 'checkrein_limits_reached_total{limit="limits.user.turns",team="support"}', values: 0+1x90}
      - {series: 'checkrein_budget_limit{scope="team",team="support",unit="usd",instance="a"}', values: 500x90}
      - {series: 'checkrein_budget_limit{scope="team",team="support",unit="usd",instance="b"}', values: 500x90}
      - {series: 'checkrein_budget_remaining{scope="team",team="support",unit="usd",instance="a"}', values: 60x59 40x30}
      - {series: 'checkrein_budget_remaining{scope="team",team="support",unit="usd",instance="b"}', values: 60x59 40x30}
      - {series: checkrein_denials_total, values: 0+2x59 120+30x30}
      - {series: checkrein_policy_current, values: 1x59 0x30}
      - {series: 'checkrein_config_current{what="teams"}', values: 1x59 0x30}
      - {series: checkrein_approval_oldest_pending_seconds, values: 30x59 700x30}
      - {series: 'checkrein_webhook_messages_total{outcome="failed",team="support"}', values: 0+1x90}
      - {series: 'checkrein_webhook_messages_total{outcome="delivered",team="support"}', values: 0+1x59 59x30}
      - {series: checkrein_store_up, values: 1x59 0x30}
    promql_expr_test:
      - {eval_time: 58m, expr: 'ALERTS{alertname!="CheckreinDenialSpike"}', exp_samples: []}
    alert_rule_test:
      - eval_time: 72m
        alertname: CheckreinWebhookFailing
        exp_alerts:
          - exp_labels: {severity: warning, team: support}
            exp_annotations: {summary: "A webhook takes no messages, so people may not hear of waiting calls."}
      - eval_time: 65m
        alertname: CheckreinConfigNotLoaded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The teams or a provider key on disk do not load, so older ones are in force."}
      - {eval_time: 58m, alertname: CheckreinDenialSpike, exp_alerts: []}
      - eval_time: 65m
        alertname: CheckreinTurnCeilingReached
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: A run was stopped at its ceiling of turns.}
      - eval_time: 69m
        alertname: CheckreinDenialSpike
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Calls are being denied five times as often as in the hour before.}
      - eval_time: 65m
        alertname: CheckreinPolicyNotLoaded
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The policy on disk does not load, so an older one is in force."}
      - eval_time: 65m
        alertname: CheckreinApprovalStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A call has waited more than ten minutes for a person.}
      - eval_time: 65m
        alertname: CheckreinStoreDown
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "The store does not answer, so no call is being released."}
      - eval_time: 69m
        alertname: CheckreinBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, scope: team, team: support, unit: usd}
            exp_annotations: {summary: The team support has at most a tenth of its usd left.}

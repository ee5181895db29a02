ALTER TABLE keys ADD COLUMN expires_at DOUBLE PRECISION;
ALTER TABLE keys ADD COLUMN rotated_at DOUBLE PRECISION;
ALTER TABLE keys ADD COLUMN previous_hash TEXT NOT NULL DEFAULT '';
ALTER TABLE keys ADD COLUMN previous_expires_at DOUBLE PRECISION;
ALTER TABLE keys ADD COLUMN changes BIGINT NOT NULL DEFAULT 0;

ALTER TABLE runs ADD COLUMN latest_user TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN end_user TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN counts_user BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE turns ADD COLUMN has_period_budget BOOLEAN NOT NULL DEFAULT FALSE;

-- As key_usage. There may be far more users than keys and teams, whose rows are all read at each scrape.
CREATE TABLE user_usage (
    key TEXT NOT NULL,
    day BIGINT NOT NULL,
    turns BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL,
    estimated_turns BIGINT NOT NULL,
    unpriced_turns BIGINT NOT NULL,
    PRIMARY KEY (key, day)
);
CREATE INDEX user_usage_by_day ON user_usage (day);

-- The budgets that have been announced as nearly spent. `budget` has the unit, the maximum and the period's first day.
CREATE TABLE budget_warnings (
    account TEXT NOT NULL,
    budget TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (account, budget)
);
CREATE INDEX budget_warnings_by_age ON budget_warnings (at);

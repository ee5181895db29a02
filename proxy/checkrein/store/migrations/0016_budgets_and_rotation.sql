ALTER TABLE keys ADD COLUMN expires_at DOUBLE PRECISION;
ALTER TABLE keys ADD COLUMN rotated_at DOUBLE PRECISION;
ALTER TABLE keys ADD COLUMN previous_hash TEXT NOT NULL DEFAULT '';
ALTER TABLE keys ADD COLUMN previous_expires_at DOUBLE PRECISION;
ALTER TABLE keys ADD COLUMN changes BIGINT NOT NULL DEFAULT 0;

ALTER TABLE runs ADD COLUMN latest_user TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN end_user TEXT NOT NULL DEFAULT '';
ALTER TABLE turns ADD COLUMN counts_user BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE turns ADD COLUMN has_period_budget BOOLEAN NOT NULL DEFAULT FALSE;

-- The budgets that have been announced as nearly spent. `budget` has the unit, the maximum and the period's first day.
CREATE TABLE budget_warnings (
    account TEXT NOT NULL,
    budget TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (account, budget)
);
CREATE INDEX budget_warnings_by_age ON budget_warnings (at);

ALTER TABLE runs ADD COLUMN sub_threads TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN traceparent TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN served_model TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN drift TEXT NOT NULL DEFAULT '[]';
ALTER TABLE turns ADD COLUMN ended_at DOUBLE PRECISION;
ALTER TABLE approvals ADD COLUMN thread BIGINT NOT NULL DEFAULT 0;

-- Sums over events, by minute and by hour, so that a chart does not read the events themselves.
CREATE TABLE tallies (
    seconds BIGINT NOT NULL,
    topic TEXT NOT NULL,
    since BIGINT NOT NULL,
    name TEXT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (seconds, topic, since, name)
);

CREATE TABLE run_tags (
    tag TEXT NOT NULL,
    run TEXT NOT NULL,
    PRIMARY KEY (tag, run)
);

CREATE TABLE baselines (
    subject TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    baseline TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL
);

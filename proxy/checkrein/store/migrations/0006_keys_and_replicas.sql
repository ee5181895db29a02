ALTER TABLE runs ADD COLUMN key TEXT NOT NULL DEFAULT '';
ALTER TABLE holds ADD COLUMN replica TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN is_recorded BOOLEAN NOT NULL DEFAULT TRUE;

CREATE TABLE keys (
    name TEXT PRIMARY KEY,
    hash TEXT NOT NULL,
    is_approver BOOLEAN NOT NULL,
    policy TEXT NOT NULL,
    budget TEXT NOT NULL,
    period TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    revoked_at DOUBLE PRECISION
);

-- With what open turns have reserved. A day is counted from the epoch, in UTC.
CREATE TABLE key_usage (
    key TEXT NOT NULL,
    day BIGINT NOT NULL,
    turns BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL,
    PRIMARY KEY (key, day)
);

CREATE TABLE replicas (
    id TEXT PRIMARY KEY,
    alive_at DOUBLE PRECISION NOT NULL
);

-- An Idempotency-Key whose request is in flight.
CREATE TABLE claims (
    key TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    replica TEXT NOT NULL
);

-- On PostgreSQL, every transaction that changes a run writes its session's row, so two of them cannot both commit.
CREATE TABLE session_versions (
    session TEXT PRIMARY KEY,
    version BIGINT NOT NULL
);

-- What the runs that retention has removed still count for, in the limits and rules of a session that goes on.
CREATE TABLE removed_runs (
    session TEXT PRIMARY KEY,
    turns BIGINT NOT NULL,
    tool_calls BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL,
    seconds DOUBLE PRECISION NOT NULL
);

CREATE TABLE removed_calls (
    session TEXT NOT NULL,
    tool TEXT NOT NULL,
    digest TEXT NOT NULL,
    status TEXT NOT NULL,
    times BIGINT NOT NULL,
    PRIMARY KEY (session, tool, digest, status)
);

CREATE INDEX marks_by_run ON marks (run);
CREATE INDEX run_tags_by_run ON run_tags (run);

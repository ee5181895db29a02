CREATE TABLE approvals (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    run TEXT NOT NULL,
    turn BIGINT NOT NULL,
    position BIGINT NOT NULL,
    tool TEXT NOT NULL,
    namespace TEXT NOT NULL,
    digest TEXT NOT NULL,
    shown TEXT NOT NULL,
    rules TEXT NOT NULL,
    reason TEXT NOT NULL,
    requested_at DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    state TEXT NOT NULL,
    scope TEXT NOT NULL,
    decided_at DOUBLE PRECISION,
    decided_by TEXT NOT NULL,
    note TEXT NOT NULL,
    closed_at DOUBLE PRECISION
);
CREATE INDEX approvals_by_run ON approvals (run, turn);
CREATE INDEX approvals_by_state ON approvals (state, id);
CREATE INDEX open_approvals ON approvals (session) WHERE closed_at IS NULL;
CREATE INDEX approvals_to_expire ON approvals (expires_at) WHERE closed_at IS NULL;

CREATE TABLE holds (
    run TEXT NOT NULL,
    turn BIGINT NOT NULL,
    request TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    first_seq BIGINT NOT NULL,
    deadline DOUBLE PRECISION NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL,
    attended BOOLEAN NOT NULL,
    status BIGINT NOT NULL,
    headers TEXT NOT NULL,
    body BYTEA NOT NULL,
    PRIMARY KEY (run, turn)
);
CREATE INDEX holds_by_request ON holds (request);

CREATE TABLE keyed_replies (
    key TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    run TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    status BIGINT NOT NULL,
    headers TEXT NOT NULL,
    body BYTEA NOT NULL
);
CREATE INDEX keyed_replies_by_age ON keyed_replies (at);

CREATE TABLE switches (
    name TEXT PRIMARY KEY
);

CREATE TABLE audit (
    id TEXT PRIMARY KEY,
    at DOUBLE PRECISION NOT NULL,
    actor TEXT NOT NULL,
    role TEXT NOT NULL,
    claimed TEXT NOT NULL,
    action TEXT NOT NULL,
    target TEXT NOT NULL,
    team TEXT NOT NULL,
    details TEXT NOT NULL
);

CREATE INDEX audit_by_team ON audit (team, id);
CREATE INDEX audit_by_target ON audit (target, id);

CREATE TABLE revisions (
    revision TEXT PRIMARY KEY,
    loaded_at DOUBLE PRECISION NOT NULL,
    files TEXT NOT NULL
);

-- The teams whose traffic a revision has judged. A baseline's has the team '*'.
CREATE TABLE revision_teams (
    revision TEXT NOT NULL,
    team TEXT NOT NULL,
    PRIMARY KEY (revision, team)
);

-- Messages that a webhook has yet to accept. A hook is named by its team, or '' for the proxy's, since its URL is secret.
CREATE TABLE deliveries (
    hook TEXT NOT NULL,
    id TEXT NOT NULL,
    run TEXT NOT NULL,
    seq BIGINT NOT NULL,
    body TEXT NOT NULL,
    created_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    attempts BIGINT NOT NULL,
    replica TEXT NOT NULL,
    PRIMARY KEY (hook, id)
);

CREATE INDEX deliveries_by_due ON deliveries (hook, due_at);
CREATE INDEX deliveries_by_run ON deliveries (hook, run, seq);

CREATE TABLE facts (
    session TEXT NOT NULL,
    name TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    is_sum BOOLEAN NOT NULL,
    shown TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (session, name, key)
);

CREATE TABLE seen_texts (
    session TEXT NOT NULL,
    digest TEXT NOT NULL,
    number BIGINT NOT NULL,
    speaker TEXT NOT NULL,
    tool TEXT NOT NULL,
    namespace TEXT NOT NULL,
    size BIGINT NOT NULL,
    is_trusted BOOLEAN NOT NULL,
    words BYTEA NOT NULL,
    echoed BYTEA NOT NULL,
    PRIMARY KEY (session, digest)
);

ALTER TABLE calls ADD COLUMN awaited TEXT NOT NULL DEFAULT '';

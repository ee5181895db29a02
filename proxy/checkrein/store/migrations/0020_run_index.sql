-- These were written from memory, so a proxy that was killed left them short. The tables below are made from the runs.
DROP TABLE tallies;
DROP TABLE run_tags;

CREATE TABLE run_index (
    run TEXT PRIMARY KEY,
    seq BIGINT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    team TEXT NOT NULL,
    tags TEXT NOT NULL,
    prompt TEXT NOT NULL,
    first_call TEXT NOT NULL,
    of_events TEXT NOT NULL,
    of_run TEXT NOT NULL
);

CREATE TABLE call_index (
    run TEXT NOT NULL,
    seq BIGINT NOT NULL,
    verdict_seq BIGINT NOT NULL,
    tags TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (run, seq)
);

-- The sum of the entries of the runs that started in a span of time. The empty team has those of every run.
CREATE TABLE rollups (
    team TEXT NOT NULL,
    seconds BIGINT NOT NULL,
    since BIGINT NOT NULL,
    counts TEXT NOT NULL,
    PRIMARY KEY (team, seconds, since)
);

-- A run stays in the index of open runs until its end has been indexed, so a turn has no other index to write.
ALTER TABLE runs ADD COLUMN indexed_seq BIGINT NOT NULL DEFAULT -1;
DROP INDEX open_runs;
CREATE INDEX unfinished_runs ON runs (ended_at, updated_at, indexed_seq, seq)
    WHERE ended_at IS NULL OR indexed_seq < seq;

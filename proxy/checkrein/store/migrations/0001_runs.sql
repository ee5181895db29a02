CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    name TEXT,
    conversation TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    state TEXT NOT NULL,
    stop_reason TEXT,
    ended_at DOUBLE PRECISION,
    resumed_at DOUBLE PRECISION,
    refusal TEXT NOT NULL,
    refused TEXT NOT NULL,
    last_outcome TEXT,
    reported TEXT NOT NULL,
    main_thread BIGINT,
    main_is_busy BOOLEAN NOT NULL,
    turns BIGINT NOT NULL,
    open_turns TEXT NOT NULL,
    tool_calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    reserved_tokens BIGINT NOT NULL,
    estimated BOOLEAN NOT NULL,
    micro_usd BIGINT NOT NULL,
    reserved_micro_usd BIGINT NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    denials BIGINT NOT NULL,
    provider_errors BIGINT NOT NULL,
    held_turns TEXT NOT NULL,
    seq BIGINT NOT NULL
);
CREATE INDEX runs_by_session ON runs (session, id);
CREATE INDEX runs_by_name ON runs (name, id) WHERE name IS NOT NULL;
CREATE INDEX open_runs ON runs (updated_at) WHERE ended_at IS NULL;

CREATE TABLE events (
    run TEXT NOT NULL,
    seq BIGINT NOT NULL,
    type TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (run, seq)
);

CREATE TABLE turns (
    run TEXT NOT NULL,
    number BIGINT NOT NULL,
    thread BIGINT NOT NULL,
    started_at DOUBLE PRECISION NOT NULL,
    alive_at DOUBLE PRECISION,
    estimated_input BIGINT NOT NULL,
    reserved_tokens BIGINT NOT NULL,
    reserved_micro_usd BIGINT NOT NULL,
    trail TEXT NOT NULL,
    failures TEXT NOT NULL,
    context_tokens BIGINT NOT NULL,
    answered_with TEXT,
    withheld TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
CREATE INDEX open_turns ON turns (alive_at) WHERE alive_at IS NOT NULL;

CREATE TABLE calls (
    run TEXT NOT NULL,
    turn BIGINT NOT NULL,
    position BIGINT NOT NULL,
    thread BIGINT NOT NULL,
    call_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    digest TEXT NOT NULL,
    released_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION,
    proposed_seq BIGINT NOT NULL,
    verdict TEXT NOT NULL,
    state TEXT NOT NULL,
    status TEXT,
    PRIMARY KEY (run, turn, position)
);
CREATE INDEX calls_due ON calls (due_at) WHERE due_at IS NOT NULL AND state = 'released';

CREATE TABLE marks (
    mark TEXT NOT NULL,
    unclaimed BOOLEAN NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    session TEXT NOT NULL,
    run TEXT NOT NULL,
    turn BIGINT NOT NULL,
    PRIMARY KEY (mark, unclaimed, at, run, turn)
);

-- A row with no edit records that the result was seen and left whole.
CREATE TABLE edits (
    session TEXT NOT NULL,
    anchor TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    edit TEXT,
    PRIMARY KEY (session, anchor)
);
CREATE INDEX edits_to_make ON edits (session) WHERE edit IS NOT NULL;

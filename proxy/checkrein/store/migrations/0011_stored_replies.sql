ALTER TABLE turns ADD COLUMN upstream TEXT NOT NULL DEFAULT '';

CREATE TABLE background_turns (
    run TEXT NOT NULL,
    turn BIGINT NOT NULL,
    reply TEXT NOT NULL,
    request TEXT NOT NULL,
    due_at DOUBLE PRECISION,
    stage TEXT NOT NULL,
    calls TEXT NOT NULL,
    estimate TEXT NOT NULL,
    refusal TEXT NOT NULL,
    PRIMARY KEY (run, turn)
);
CREATE INDEX background_turns_by_reply ON background_turns (reply, run, turn);
CREATE INDEX background_turns_due ON background_turns (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE conversations (
    id TEXT PRIMARY KEY,
    used_at DOUBLE PRECISION NOT NULL,
    unanswered TEXT NOT NULL,
    written TEXT NOT NULL
);
CREATE INDEX conversations_by_age ON conversations (used_at);

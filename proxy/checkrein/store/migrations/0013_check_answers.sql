CREATE TABLE check_answers (
    session TEXT NOT NULL,
    key TEXT NOT NULL,
    fired BOOLEAN NOT NULL,
    PRIMARY KEY (session, key)
);

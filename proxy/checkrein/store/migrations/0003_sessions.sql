-- A session has a row only once there is something to keep about it.
CREATE TABLE session_notes (
    session TEXT NOT NULL,
    topic TEXT NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (session, topic)
);

CREATE TABLE labels (
    session TEXT NOT NULL,
    label TEXT NOT NULL,
    PRIMARY KEY (session, label)
);

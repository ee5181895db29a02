-- What the revision's files were called for that team.
ALTER TABLE revision_teams ADD COLUMN names TEXT NOT NULL DEFAULT '[]';

-- The last load on record of each policy. Of two replicas that load the same files, only one can change its row.
CREATE TABLE policy_states (
    holder TEXT PRIMARY KEY,
    revision TEXT NOT NULL,
    failure TEXT NOT NULL
);

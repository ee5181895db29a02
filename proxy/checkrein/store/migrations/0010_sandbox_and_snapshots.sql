ALTER TABLE runs ADD COLUMN workspace TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN is_launched BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN sandboxed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN blocked BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN first_snapshot TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN has_unsaved_calls BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN files_changed BIGINT;
ALTER TABLE runs ADD COLUMN unguarded BOOLEAN NOT NULL DEFAULT FALSE;

-- Sessions that exec started before this have a workspace too.
UPDATE runs SET workspace = (
    SELECT replace(substr(note, 2, length(note) - 2), '\"', '"') FROM session_notes
    WHERE session = runs.conversation AND topic = 'workspace'
) WHERE conversation IN (SELECT session FROM session_notes WHERE topic = 'workspace');

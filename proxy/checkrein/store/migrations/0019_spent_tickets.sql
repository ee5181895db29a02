-- The console's links that have been used and its cookies that have been signed out, until they would have expired.
CREATE TABLE spent_tickets (
    id TEXT PRIMARY KEY,
    expires_at DOUBLE PRECISION NOT NULL
);

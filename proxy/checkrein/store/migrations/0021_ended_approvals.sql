CREATE INDEX ended_approvals ON approvals ((coalesce(decided_at, closed_at))) WHERE state <> 'pending';

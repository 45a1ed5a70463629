-- Gives each run the identity of its series and a place in time that a wrong clock cannot move, and adds failures.

-- When the database first heard of the run.
ALTER TABLE runs ADD COLUMN received_at BIGINT NOT NULL DEFAULT 0;
-- The earlier of started_at and received_at. History is ordered by this.
ALTER TABLE runs ADD COLUMN ordered_at BIGINT NOT NULL DEFAULT 0;
-- These are worked out from the run's metadata. The migration's data step fills them for the runs that are stored.
ALTER TABLE runs ADD COLUMN series_id {text};
ALTER TABLE runs ADD COLUMN series_qualifier {text};
ALTER TABLE runs ADD COLUMN environment {text};
ALTER TABLE runs ADD COLUMN actor {text};
ALTER TABLE runs ADD COLUMN ci_url {text};

DROP INDEX runs_by_start;
DROP INDEX runs_by_series;

-- Schema 1 kept only when a run was last heard from, which is the nearest that it has.
UPDATE runs SET received_at = heard_at, ordered_at = CASE WHEN heard_at < started_at THEN heard_at ELSE started_at END;
-- From here on, this column is a copy of the run's ordered_at.
UPDATE run_hosts SET started_at = (SELECT ordered_at FROM runs r WHERE r.run_key = run_hosts.run_key)
WHERE run_key IN (SELECT run_key FROM runs WHERE ordered_at < started_at);

CREATE INDEX runs_by_start ON runs (ordered_at, id);
CREATE INDEX runs_by_series ON runs (series, ordered_at, id);
CREATE INDEX runs_by_series_id ON runs (series_id, ordered_at, id);
-- This shows at once whether two series have one text.
CREATE INDEX series_ids_by_text ON runs (series, series_id) WHERE id IS NOT NULL;

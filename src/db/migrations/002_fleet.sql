-- Gives each run its team, the identity of its series and a place in time that a wrong clock cannot move. Adds
-- failures, sessions and the audit trail.

-- When the database first heard of the run.
ALTER TABLE runs ADD COLUMN received_at BIGINT NOT NULL DEFAULT 0;
-- The earlier of started_at and received_at. History is ordered by this.
ALTER TABLE runs ADD COLUMN ordered_at BIGINT NOT NULL DEFAULT 0;
-- These are worked out from the run's metadata. The migration's data step fills them for the runs that are stored.
ALTER TABLE runs ADD COLUMN series_id {text};
ALTER TABLE runs ADD COLUMN series_qualifier {text};
ALTER TABLE runs ADD COLUMN git_branch {text};
ALTER TABLE runs ADD COLUMN change_url {text};
ALTER TABLE runs ADD COLUMN environment {text};
ALTER TABLE runs ADD COLUMN actor {text};
ALTER TABLE runs ADD COLUMN ci_url {text};

-- These come from the token that sent the run.
ALTER TABLE runs ADD COLUMN team {text};
ALTER TABLE runs ADD COLUMN submitted_by {text};
-- The team is copied to the tables that lists begin with, so that one team's list never reads another's rows.
ALTER TABLE run_hosts ADD COLUMN team {text};
ALTER TABLE identities ADD COLUMN team {text};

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
-- A history without teams has nothing in these.
CREATE INDEX runs_by_team ON runs (team, ordered_at, id) WHERE team IS NOT NULL;
CREATE INDEX series_ids_by_team ON runs (team, series, series_id) WHERE team IS NOT NULL AND id IS NOT NULL;
CREATE INDEX run_hosts_by_team ON run_hosts (team, name, started_at, run_key) WHERE team IS NOT NULL;

-- More of the fingerprint of an imported run: its file's time, the file apart from its path, the name that the import
-- gave, and the uuid of the run of which this tombstone is only a part.
ALTER TABLE identities ADD COLUMN modified_at BIGINT;
ALTER TABLE identities ADD COLUMN file_key {blob};
ALTER TABLE identities ADD COLUMN name_key {blob};
ALTER TABLE identities ADD COLUMN part_of {text};
CREATE INDEX identities_by_file ON identities (file_key) WHERE file_key IS NOT NULL;
-- This shows at once whether an import has to look for runs that an older parser read.
CREATE INDEX identities_by_parser ON identities (parser_version) WHERE parser_version IS NOT NULL;

-- A row for each task at which a host failed in a run that has ended, and the first later run that shows it to be over.
-- Everything here is worked out from the stored runs.
CREATE TABLE failures (
    run_key BIGINT NOT NULL,
    -- This is empty if the run was aborted with an error and no failed host.
    host {text} NOT NULL,
    number BIGINT NOT NULL,
    -- A digest of the series, the host and the task. The rows of one open failure have the same.
    failure_id {text} NOT NULL,
    series_id {text} NOT NULL,
    team {text},
    run_id BIGINT NOT NULL,
    ordered_at BIGINT NOT NULL,
    dry_run BIGINT NOT NULL,
    result_no BIGINT,
    status BIGINT,
    play_name {text},
    task_name {text},
    -- JSON with all by which the task is recognised in another run.
    task {text} NOT NULL,
    -- The id and the ordered_at of the run that closed it. While it is open they are null and the largest number.
    closed_by BIGINT,
    closed_at BIGINT NOT NULL,
    PRIMARY KEY (run_key, host, number)
) {clustered};
-- This finds what was open on a host at the time of a run, which that run may close.
CREATE INDEX failures_by_host ON failures (series_id, host, closed_at);
-- When a run is deleted, what it closed is looked at again.
CREATE INDEX failures_by_closer ON failures (closed_by) WHERE closed_by IS NOT NULL;
CREATE INDEX failures_still_open ON failures (failure_id, ordered_at, run_id) WHERE closed_by IS NULL;
CREATE INDEX failures_still_open_by_host ON failures (host) WHERE closed_by IS NULL;
CREATE INDEX failures_still_open_by_team ON failures (team, host) WHERE closed_by IS NULL AND team IS NOT NULL;

-- An admin has dismissed this failure, up to and including this run. The run is given by its uuid, so that a copy of
-- the row means the same in another database.
CREATE TABLE dismissals (
    failure_id {text} PRIMARY KEY,
    through_at BIGINT NOT NULL,
    through_uuid {text} NOT NULL
) {clustered};

CREATE VIEW undismissed_failures AS
SELECT f.* FROM failures f
WHERE NOT EXISTS (
    SELECT 1 FROM dismissals d JOIN identities i ON i.uuid = d.through_uuid
    WHERE d.failure_id = f.failure_id AND (f.ordered_at, f.run_id) <= (d.through_at, i.id)
);

-- The latest row of each open failure.
CREATE VIEW open_failures AS
SELECT f.*,
    (SELECT count(*) FROM undismissed_failures o WHERE o.failure_id = f.failure_id AND o.closed_by IS NULL) AS run_count,
    (SELECT o.run_id FROM undismissed_failures o WHERE o.failure_id = f.failure_id AND o.closed_by IS NULL
        ORDER BY o.ordered_at, o.run_id LIMIT 1) AS first_run_id
FROM undismissed_failures f
WHERE f.closed_by IS NULL AND NOT EXISTS (
    SELECT 1 FROM failures later
    WHERE later.failure_id = f.failure_id AND later.closed_by IS NULL
        AND (later.ordered_at, later.run_id) > (f.ordered_at, f.run_id)
);

ALTER TABLE tokens ADD COLUMN team {text};
-- The person who made the token for themselves.
ALTER TABLE tokens ADD COLUMN owner {text};
ALTER TABLE tokens ADD COLUMN expires_at BIGINT;
ALTER TABLE tokens ADD COLUMN last_used_at BIGINT;

-- A browser that has signed in, with a token or as a person. Like a token, it is known only by a digest.
CREATE TABLE sessions (
    digest {blob} PRIMARY KEY,
    token_digest {blob},
    person {text},
    group_names {text} NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE audit (
    id {serial},
    uuid {text} NOT NULL UNIQUE,
    at BIGINT NOT NULL,
    who {text} NOT NULL,
    who_kind {text} NOT NULL,
    action {text} NOT NULL,
    target {text} NOT NULL,
    run_uuid {text},
    team {text},
    values_before {text},
    values_after {text}
);
CREATE INDEX audit_by_time ON audit (at, id);
CREATE INDEX audit_by_team ON audit (team, at, id) WHERE team IS NOT NULL;

-- The views below are a public interface (docs/sql.md): columns may be added at the end, and none changed.

-- PostgreSQL replaces a view in place, which keeps what was granted on it and what was built on it.
{only_sqlite} DROP VIEW playlog_runs;
CREATE {or_replace} VIEW playlog_runs AS
SELECT id, uuid, name, series, playbook, inventory, user_name, controller, git_commit, check_mode, source, status,
    recap_check, error,
    {time:started_at:time} AS started_at,
    {time:ended_at:time} AS ended_at,
    ended_at - started_at AS duration_ms,
    host_count, task_count,
    n_ok AS ok, n_changed AS changed, n_skipped AS skipped, n_failed AS failed, n_unreachable AS unreachable,
    n_ignored AS ignored, n_rescued AS rescued,
    series_id, team, submitted_by, environment, actor, ci_url,
    {time:received_at:time} AS received_at
FROM runs WHERE id IS NOT NULL;

CREATE VIEW playlog_open_failures AS
SELECT f.failure_id AS id, r.series, f.series_id, r.environment, nullif(f.host, '') AS host, f.play_name AS play,
    f.task_name AS task, f.first_run_id, f.run_id AS last_run_id, f.run_count, f.team
FROM open_failures f JOIN runs r ON r.run_key = f.run_key
WHERE f.dry_run = 0;

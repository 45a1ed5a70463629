-- Gives each run its team, the identity of its series and a place in time that a wrong clock cannot move. Adds the
-- state of the fleet, sessions and the audit trail.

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
ALTER TABLE runs ADD COLUMN origin {text};
-- This is null unless the run recorded the hosts that its plays select.
ALTER TABLE runs ADD COLUMN inventory_id {text};
ALTER TABLE runs ADD COLUMN has_host_limit BIGINT NOT NULL DEFAULT 0;
-- Whether it is a real run that nothing is known to have narrowed.
ALTER TABLE runs ADD COLUMN can_be_completed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN change_count BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN selection_count BIGINT NOT NULL DEFAULT 0;

-- These come from the token that sent the run.
ALTER TABLE runs ADD COLUMN team {text};
ALTER TABLE runs ADD COLUMN submitted_by {text};
-- The team is copied to the tables that lists begin with, so that one team's list never reads another's rows.
ALTER TABLE run_hosts ADD COLUMN team {text};
ALTER TABLE identities ADD COLUMN team {text};

-- Ansible's own ids, where the source gives them. A task that ran again, as in a later batch, names the first of its id.
ALTER TABLE plays ADD COLUMN uuid {text};
ALTER TABLE tasks ADD COLUMN uuid {text};
ALTER TABLE tasks ADD COLUMN repeat_of BIGINT;
CREATE INDEX plays_by_uuid ON plays (uuid) WHERE uuid IS NOT NULL;
CREATE INDEX tasks_by_first ON tasks (run_key, repeat_of, number) WHERE repeat_of IS NOT NULL;
ALTER TABLE notices ADD COLUMN task_no BIGINT;
ALTER TABLE records ADD COLUMN value_type {text};

-- A run's `mention` events.
CREATE TABLE mentions (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    kind {text} NOT NULL,
    name {text} NOT NULL,
    first_run {text},
    recap {text},
    carried {text},
    PRIMARY KEY (run_key, number)
) {clustered};
CREATE INDEX mentions_by_name ON mentions (run_key, name);
CREATE INDEX mentions_by_first_run ON mentions (first_run, name) WHERE first_run IS NOT NULL;

DROP INDEX runs_by_start;
DROP INDEX runs_by_series;
DROP INDEX results_with_facts;
ALTER TABLE run_hosts DROP COLUMN has_facts;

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
CREATE INDEX runs_incomplete ON runs (ordered_at) WHERE status = 'incomplete';
CREATE INDEX runs_by_place ON runs ((coalesce(team, '') || '|' || coalesce(environment, '')))
WHERE id IS NOT NULL AND coalesce(team, environment) IS NOT NULL;
CREATE INDEX runs_of_unknown_mode ON runs (ordered_at) WHERE check_mode IS NULL AND source <> 'callback';
-- Under ansible-pull there are millions of runs, and these find the few that a filter asks for.
CREATE INDEX runs_not_succeeded ON runs (status, ordered_at, id) WHERE status <> 'succeeded';
CREATE INDEX runs_with_bad_results ON runs (ordered_at, id) WHERE n_failed + n_unreachable + n_ignored + n_rescued > 0;
CREATE INDEX long_runs_by_end ON runs (last_at) WHERE last_at - ordered_at > 3600000;
CREATE INDEX run_labels_by_label ON run_labels (label, run_key);
CREATE INDEX run_hosts_not_ok ON run_hosts (name) WHERE status > 1;
-- These are on expressions so that only a query which asks for one uses it.
CREATE INDEX runs_by_controller ON runs ((controller || ''), ordered_at, id) WHERE controller IS NOT NULL;
CREATE INDEX runs_by_user ON runs ((user_name || ''), ordered_at, id) WHERE user_name IS NOT NULL;
CREATE INDEX runs_by_actor ON runs ((actor || ''), ordered_at, id) WHERE actor IS NOT NULL;
CREATE INDEX runs_by_environment ON runs ((environment || ''), ordered_at, id) WHERE environment IS NOT NULL;
CREATE INDEX runs_by_ci_url ON runs ((ci_url || ''), ordered_at, id) WHERE ci_url IS NOT NULL;

-- A history without teams has nothing in these.
CREATE INDEX runs_by_team ON runs (team, ordered_at, id) WHERE team IS NOT NULL;
CREATE INDEX runs_not_succeeded_by_team ON runs (team, status, ordered_at, id)
WHERE team IS NOT NULL AND status <> 'succeeded';
CREATE INDEX runs_with_bad_results_by_team ON runs (team, ordered_at, id)
WHERE team IS NOT NULL AND n_failed + n_unreachable + n_ignored + n_rescued > 0;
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
    -- Whether it is open, and no later open row has its failure_id.
    is_latest BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (run_key, host, number)
) {clustered};
-- This finds what was open on a host at the time of a run, which that run may close.
CREATE INDEX failures_by_host ON failures (series_id, host, closed_at, ordered_at);
-- When a run is deleted, what it closed is looked at again.
CREATE INDEX failures_by_closer ON failures (closed_by) WHERE closed_by IS NOT NULL;
CREATE INDEX failures_still_open ON failures (failure_id, ordered_at, run_id) WHERE closed_by IS NULL;
CREATE INDEX latest_failures_by_id ON failures (failure_id) WHERE is_latest = 1;
CREATE INDEX latest_failures_in_order ON failures (ordered_at DESC, run_id DESC, host, failure_id) WHERE is_latest = 1;
CREATE INDEX latest_failures_by_host ON failures (host, ordered_at, run_id) WHERE is_latest = 1;
CREATE INDEX latest_failures_by_team ON failures (team, host) WHERE is_latest = 1 AND team IS NOT NULL;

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
FROM undismissed_failures f WHERE f.is_latest = 1;

-- A row for each thing that a result or a loop item changed, or in check mode would have.
CREATE TABLE changes (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    result_no BIGINT NOT NULL,
    item_no BIGINT,
    -- The machine on which it was done. A delegate need not be among the run's hosts.
    host {text} NOT NULL,
    kind {text} NOT NULL,
    subject {text},
    diff_digest BIGINT,
    PRIMARY KEY (run_key, number)
) {clustered};
CREATE INDEX changes_by_host ON changes (host, run_key, subject);

-- A row for each change that a dry run predicted, and the first later run that applied it, found it needless or
-- predicted it again. So a change is pending while it has an open row, and it has one at most.
CREATE TABLE predictions (
    run_key BIGINT NOT NULL,
    -- The number of the change.
    number BIGINT NOT NULL,
    -- A digest of the series, the host, the task and the subject.
    prediction_id BIGINT NOT NULL,
    -- A digest of the series, the task, the subject and the diff.
    group_id BIGINT NOT NULL,
    series_id {text} NOT NULL,
    run_id BIGINT NOT NULL,
    ordered_at BIGINT NOT NULL,
    inventory_host {text} NOT NULL,
    closed_by BIGINT,
    closed_at BIGINT NOT NULL,
    -- Whether the run that closed it predicted it again.
    is_repeated BIGINT NOT NULL,
    PRIMARY KEY (run_key, number)
) {clustered};
CREATE INDEX predictions_by_closure ON predictions (series_id, closed_at, inventory_host);
CREATE INDEX predictions_by_id ON predictions (prediction_id, is_repeated, ordered_at, run_id);
CREATE INDEX predictions_still_open ON predictions (group_id, inventory_host, prediction_id) WHERE closed_by IS NULL;

-- The open rows, each with the first of the dry runs that have predicted it without a break.
CREATE VIEW pending_changes AS
SELECT w.*, coalesce((
    SELECT earlier.run_id FROM predictions earlier
    WHERE earlier.prediction_id = w.prediction_id AND earlier.is_repeated = 1
        AND NOT EXISTS (
            SELECT 1 FROM predictions ended
            WHERE ended.prediction_id = w.prediction_id AND ended.is_repeated = 0 AND ended.closed_by IS NOT NULL
                AND (ended.ordered_at, ended.run_id) > (earlier.ordered_at, earlier.run_id))
    ORDER BY earlier.ordered_at, earlier.run_id LIMIT 1), w.run_id) AS first_run_id
FROM predictions w WHERE w.closed_by IS NULL;

-- Shared by all runs: the steady part of a host's facts, as lines of JSON members, by their digest. They are under
-- zstd with a fixed dictionary.
CREATE TABLE fact_sets (
    digest {blob} PRIMARY KEY,
    data {blob} NOT NULL
);

-- A row for each result that gathered facts.
CREATE TABLE gatherings (
    run_key BIGINT NOT NULL,
    -- The number of the result.
    number BIGINT NOT NULL,
    -- The machine that the facts are of, which is the delegate if there was one.
    host {text} NOT NULL,
    ordered_at BIGINT NOT NULL,
    fact_set {blob} NOT NULL,
    is_complete BIGINT NOT NULL,
    PRIMARY KEY (run_key, number)
) {clustered};
CREATE INDEX gatherings_by_host ON gatherings (host, ordered_at);
CREATE INDEX gatherings_by_fact_set ON gatherings (fact_set);

-- A run's `selection` events, as JSON under zstd.
CREATE TABLE selections (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    data {blob} NOT NULL,
    PRIMARY KEY (run_key, number)
);

-- The hosts that a run which has ended is not known to have completed.
CREATE TABLE unfinished_hosts (
    run_key BIGINT NOT NULL,
    host {text} NOT NULL,
    ordered_at BIGINT NOT NULL,
    series_id {text},
    -- This is null if the run's source does not show whether the host got to the end.
    outcome {text},
    has_changed BIGINT NOT NULL,
    PRIMARY KEY (run_key, host)
) {clustered};
CREATE INDEX unfinished_hosts_by_name ON unfinished_hosts (host, ordered_at);
CREATE INDEX unfinished_hosts_by_series ON unfinished_hosts (series_id);

-- For a series, the latest run that each host completed. For an inventory, the latest run that selected each host,
-- which has the host's groups.
CREATE TABLE latest_runs (
    scope_id {text} NOT NULL,
    host {text} NOT NULL,
    is_inventory BIGINT NOT NULL,
    run_key BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    ordered_at BIGINT NOT NULL,
    PRIMARY KEY (scope_id, host)
) {clustered};
CREATE INDEX inventories_by_host ON latest_runs (host) WHERE is_inventory = 1;

-- The time that each deleted run covered, so that a list of changes can say that it has a gap.
CREATE TABLE deleted_runs (
    uuid {text} PRIMARY KEY,
    team {text},
    -- A digest, since nothing that a deleted run said may be left.
    environment_digest {text},
    -- For a run that was deleted under schema 1, only the time of the migration is known, and is its last_at.
    first_at BIGINT,
    last_at BIGINT NOT NULL,
    is_by_retention BIGINT NOT NULL
) {clustered};
CREATE INDEX deleted_runs_by_time ON deleted_runs (last_at);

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
    {time:received_at:time} AS received_at,
    git_branch, change_url
FROM runs WHERE id IS NOT NULL;

CREATE VIEW playlog_open_failures AS
SELECT f.failure_id AS id, r.series, f.series_id, r.environment, nullif(f.host, '') AS host, f.play_name AS play,
    f.task_name AS task, f.first_run_id, f.run_id AS last_run_id, f.run_count, f.team
FROM open_failures f JOIN runs r ON r.run_key = f.run_key
WHERE f.dry_run = 0;

CREATE VIEW playlog_changes AS
SELECT r.id AS run_id, c.result_no AS number, c.item_no AS item_number,
    {time:(r.started_at + coalesce(x.start_ms, x.end_ms, 0)):time} AS at,
    c.host, c.kind, c.subject, k.name AS task, r.actor, r.git_commit, r.change_url, r.environment, r.team
FROM changes c
JOIN runs r ON r.run_key = c.run_key
JOIN results x ON x.run_key = c.run_key AND x.number = c.result_no
JOIN tasks t ON t.run_key = c.run_key AND t.number = x.task_no
JOIN task_kinds k ON k.id = t.kind_id
WHERE r.id IS NOT NULL AND coalesce(t.check_mode, r.check_mode, 0) = 0;

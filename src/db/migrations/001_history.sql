-- Times are milliseconds since 1970 in UTC, and flags are 0 or 1.
-- Every large table starts with run_key, so a run's rows lie together and are read and deleted as a range.
-- There are no foreign keys: one write path keeps the references, and checks would double its cost.

CREATE TABLE playlog_schema (version BIGINT NOT NULL);
INSERT INTO playlog_schema VALUES (0);

-- What makes a run that run. It outlives a deleted run, as its tombstone.
CREATE TABLE identities (
    id {serial},
    uuid {text} NOT NULL UNIQUE,
    deleted BIGINT NOT NULL,
    -- The fingerprint of the text that an imported run was read from.
    place_key {blob},
    time_key {blob},
    line_count BIGINT,
    digest BIGINT,
    tail BIGINT,
    parser_version BIGINT,
    trail {blob}
);
CREATE INDEX identities_by_place ON identities (place_key, time_key) WHERE place_key IS NOT NULL;
CREATE INDEX identities_by_time ON identities (time_key) WHERE time_key IS NOT NULL;
CREATE INDEX identities_by_text ON identities (digest, line_count, deleted) WHERE digest IS NOT NULL;

CREATE TABLE runs (
    run_key {serial},
    -- Null hides the run, while an import builds it or after it was deleted or replaced.
    id BIGINT UNIQUE,
    uuid {text} NOT NULL,
    status {text} NOT NULL,
    source {text} NOT NULL,
    time_source {text} NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT,
    -- The latest time in any of its events, which lets a "since" filter pass over whole runs.
    last_at BIGINT NOT NULL,
    -- By the database's clock. For a hidden run, 0 means that it is being purged.
    heard_at BIGINT NOT NULL,
    acked_seq BIGINT NOT NULL,
    -- Read from a log that names a recorded run, whose own events replace it when they arrive.
    stand_in BIGINT NOT NULL,
    ending {text},
    error {text},
    recap_check {text} NOT NULL,
    recap_differences {text} NOT NULL,
    facts {text} NOT NULL,
    n_ok BIGINT NOT NULL, n_changed BIGINT NOT NULL, n_skipped BIGINT NOT NULL, n_failed BIGINT NOT NULL,
    n_unreachable BIGINT NOT NULL, n_ignored BIGINT NOT NULL, n_rescued BIGINT NOT NULL,
    play_count BIGINT NOT NULL, task_count BIGINT NOT NULL, host_count BIGINT NOT NULL,
    notice_count BIGINT NOT NULL, record_count BIGINT NOT NULL, file_count BIGINT NOT NULL,
    detail_count BIGINT NOT NULL,
    -- Its last so many blocks have not been looked at for merging.
    loose_blocks BIGINT NOT NULL,
    message_count BIGINT NOT NULL,
    -- Copies of facts, for filters and views.
    name {text}, series {text}, playbook {text}, inventory {text}, user_name {text}, controller {text},
    check_mode BIGINT, git_commit {text},
    arguments {text}
);
-- History is ordered by time, because backfilled runs get late ids.
CREATE INDEX runs_by_start ON runs (started_at, id);
CREATE INDEX runs_by_series ON runs (series, started_at, id);
CREATE INDEX runs_running ON runs (run_key) WHERE status = 'running';

CREATE TABLE run_labels (
    run_key BIGINT NOT NULL,
    label {text} NOT NULL,
    PRIMARY KEY (run_key, label)
) {clustered};

CREATE TABLE plays (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    name {text},
    host_pattern {text},
    batch BIGINT,
    started_at BIGINT,
    PRIMARY KEY (run_key, number)
) {clustered};

-- Shared by all runs. The id is a digest of the other columns.
CREATE TABLE task_kinds (
    id BIGINT PRIMARY KEY,
    name {text},
    action {text},
    role {text},
    tags {text},
    path {text},
    line BIGINT,
    handler BIGINT NOT NULL
) {clustered};

CREATE TABLE tasks (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    play_no BIGINT NOT NULL,
    kind_id BIGINT NOT NULL,
    check_mode BIGINT,
    started_at BIGINT,
    ended_at BIGINT,
    -- Its results lie in this range, which stands in for an index on results.
    first_result BIGINT,
    last_result BIGINT,
    n_retried BIGINT NOT NULL,
    n_ok BIGINT NOT NULL, n_changed BIGINT NOT NULL, n_skipped BIGINT NOT NULL, n_failed BIGINT NOT NULL,
    n_unreachable BIGINT NOT NULL, n_ignored BIGINT NOT NULL, n_rescued BIGINT NOT NULL,
    PRIMARY KEY (run_key, number)
) {clustered};
CREATE INDEX tasks_by_kind ON tasks (kind_id, run_key);

CREATE TABLE run_hosts (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    name {text} NOT NULL,
    -- The run's, so that a host's history is one range of the index.
    started_at BIGINT NOT NULL,
    status BIGINT NOT NULL,
    has_facts BIGINT NOT NULL,
    n_ok BIGINT NOT NULL, n_changed BIGINT NOT NULL, n_skipped BIGINT NOT NULL, n_failed BIGINT NOT NULL,
    n_unreachable BIGINT NOT NULL, n_ignored BIGINT NOT NULL, n_rescued BIGINT NOT NULL,
    ignored_changed BIGINT NOT NULL,
    ignored_unreachable BIGINT NOT NULL,
    recap {text},
    carried {text},
    PRIMARY KEY (run_key, number)
) {clustered};
CREATE UNIQUE INDEX run_hosts_by_name ON run_hosts (name, started_at, run_key);

-- An index per filter would cut the insert rate to a third; the counters above narrow a search instead.
CREATE TABLE results (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    task_no BIGINT NOT NULL,
    host_no BIGINT NOT NULL,
    -- 0 ok, 1 changed, 2 skipped, 3 failed, 4 unreachable, 5 ignored, 6 rescued.
    status BIGINT NOT NULL,
    changed BIGINT,
    unreachable BIGINT NOT NULL,
    facts BIGINT NOT NULL,
    item_count BIGINT NOT NULL,
    retry_count BIGINT NOT NULL,
    -- From the run's start, which takes half the bytes of a time.
    start_ms BIGINT,
    end_ms BIGINT,
    message_no BIGINT,
    -- Its row of search_index is this far before its own number.
    text_back BIGINT NOT NULL,
    detail_no BIGINT,
    has_diff BIGINT NOT NULL,
    delegated_to {text},
    PRIMARY KEY (run_key, number)
) {clustered};
-- Changes and failures are a small part of the results, and most of what is asked for.
CREATE INDEX results_of_note ON results (run_key, number, status, host_no) WHERE status <> 0 AND status <> 2;
CREATE INDEX results_with_facts ON results (run_key, host_no, number) WHERE facts = 1;

CREATE TABLE messages (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    text {text} NOT NULL,
    PRIMARY KEY (run_key, number)
) {clustered};

-- zstd over JSON lines, each the payload, items, retries and diff of a result. A run's details are numbered through
-- its blocks, and a block has the number of its first, so blocks can be merged without touching a result.
CREATE TABLE blocks (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    data {blob} NOT NULL,
    PRIMARY KEY (run_key, number)
);

-- rowid is run_key * 2^32 plus the number of a text, and terms are the distinct words of that text and its task's name.
{search_index};

CREATE TABLE notices (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    level {text} NOT NULL,
    at BIGINT,
    text {text} NOT NULL,
    PRIMARY KEY (run_key, number)
);

CREATE TABLE records (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    name {text} NOT NULL,
    host {text},
    value {text},
    PRIMARY KEY (run_key, number)
);

-- Shared by all runs: source text under zstd, by its BLAKE3 digest.
CREATE TABLE files (
    digest {blob} PRIMARY KEY,
    size BIGINT NOT NULL,
    data {blob} NOT NULL
);

CREATE TABLE run_files (
    run_key BIGINT NOT NULL,
    number BIGINT NOT NULL,
    path {text} NOT NULL,
    digest {blob} NOT NULL,
    PRIMARY KEY (run_key, number)
) {clustered};
CREATE INDEX run_files_by_digest ON run_files (digest);

CREATE TABLE tokens (
    digest {blob} PRIMARY KEY,
    name {text} NOT NULL,
    scopes {text} NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- News for webhooks. A row stays once sent, with no due time, so that the same news is never added twice.
CREATE TABLE outbox (
    id {serial},
    run_id BIGINT NOT NULL,
    webhook BIGINT NOT NULL,
    news {text} NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT,
    attempts BIGINT NOT NULL,
    UNIQUE (run_id, webhook, news)
);
CREATE INDEX outbox_unsent ON outbox (webhook, id) WHERE due_at IS NOT NULL;

-- The views are a public interface (docs/sql.md): columns may be added at the end, and none changed.

CREATE VIEW playlog_runs AS
SELECT id, uuid, name, series, playbook, inventory, user_name, controller, git_commit, check_mode, source, status,
    recap_check, error,
    {time:started_at:time} AS started_at,
    {time:ended_at:time} AS ended_at,
    ended_at - started_at AS duration_ms,
    host_count, task_count,
    n_ok AS ok, n_changed AS changed, n_skipped AS skipped, n_failed AS failed, n_unreachable AS unreachable,
    n_ignored AS ignored, n_rescued AS rescued
FROM runs WHERE id IS NOT NULL;

CREATE VIEW playlog_labels AS
SELECT r.id AS run_id, l.label
FROM run_labels l JOIN runs r ON r.run_key = l.run_key WHERE r.id IS NOT NULL;

CREATE VIEW playlog_results AS
SELECT r.id AS run_id, x.number, p.name AS play, k.name AS task, k.role, k.action, k.path, k.line, h.name AS host,
    x.delegated_to,
    CASE x.status WHEN 0 THEN 'ok' WHEN 1 THEN 'changed' WHEN 2 THEN 'skipped' WHEN 3 THEN 'failed'
        WHEN 4 THEN 'unreachable' WHEN 5 THEN 'ignored' ELSE 'rescued' END AS status,
    x.changed, m.text AS message, x.item_count, x.retry_count,
    {time:r.started_at:time} AS run_started_at,
    {time:(r.started_at + x.start_ms):time} AS started_at,
    x.end_ms - x.start_ms AS duration_ms
FROM results x
JOIN runs r ON r.run_key = x.run_key
JOIN tasks t ON t.run_key = x.run_key AND t.number = x.task_no
JOIN task_kinds k ON k.id = t.kind_id
JOIN plays p ON p.run_key = x.run_key AND p.number = t.play_no
JOIN run_hosts h ON h.run_key = x.run_key AND h.number = x.host_no
LEFT JOIN messages m ON m.run_key = x.run_key AND m.number = x.message_no
WHERE r.id IS NOT NULL;

-- The views over an ARES workspace. From inside that folder: duckdb -init views.sql

CREATE OR REPLACE MACRO ares_table(name) AS TABLE
FROM read_parquet('./tables/' || name || '/*.parquet', union_by_name = true, hive_partitioning = false);

CREATE OR REPLACE VIEW rounds AS
SELECT
    r.round, kind, status,
    list_contains(c.promoted, r.round) AS promoted,
    coalesce(c.reigning[-1] = r.round, false) AS champion,
    parent, reason, started_at, finished_at, config, prefect_run_id, mlflow_run_id
FROM read_json('./rounds/*.json', format = 'newline_delimited', hive_partitioning = false, columns = {
    round: 'BIGINT', kind: 'VARCHAR', status: 'VARCHAR', parent: 'BIGINT', reason: 'VARCHAR',
    started_at: 'TIMESTAMP', finished_at: 'TIMESTAMP', config: 'JSON',
    prefect_run_id: 'VARCHAR', mlflow_run_id: 'VARCHAR'
}) AS r,
read_json('./champion.json', hive_partitioning = false, columns = {
    reigning: 'BIGINT[]', promoted: 'BIGINT[]'
}) AS c
ORDER BY r.round;

CREATE OR REPLACE VIEW probes AS FROM ares_table('probes');
CREATE OR REPLACE VIEW failures AS FROM probes WHERE failure_type IS NOT NULL;
CREATE OR REPLACE VIEW dropped_probes AS FROM ares_table('dropped_probes');
CREATE OR REPLACE VIEW sampler_weights AS FROM ares_table('sampler_weights');
CREATE OR REPLACE VIEW eval_samples AS FROM ares_table('eval_samples');
CREATE OR REPLACE VIEW metrics AS FROM ares_table('metrics');
CREATE OR REPLACE VIEW training_curves AS FROM ares_table('training_curves');

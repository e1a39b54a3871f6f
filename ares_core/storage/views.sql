-- The views over an ARES workspace. From inside that folder: duckdb -init views.sql

CREATE OR REPLACE MACRO ares_table(name) AS TABLE
FROM read_parquet('./tables/' || name || '/*.parquet', union_by_name = true, hive_partitioning = false);

CREATE OR REPLACE VIEW rounds AS
SELECT
    r.round, kind, status,
    list_contains(c.promoted, r.round) AS promoted,
    coalesce(c.reigning[-1] = r.round, false) AS champion,
    parent, reason, started_at, finished_at, tokens, config, prefect_run_id, mlflow_run_id
FROM read_json('./rounds/*.json', format = 'newline_delimited', hive_partitioning = false, columns = {
    round: 'BIGINT', kind: 'VARCHAR', status: 'VARCHAR', parent: 'BIGINT', reason: 'VARCHAR',
    started_at: 'TIMESTAMP', finished_at: 'TIMESTAMP', tokens: 'BIGINT', config: 'JSON',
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
CREATE OR REPLACE VIEW bank AS FROM ares_table('bank');
CREATE OR REPLACE VIEW data_intake AS FROM ares_table('data_intake');

-- A probe is assessed when it has a verdict and both scores that its type depends on.
CREATE OR REPLACE MACRO ares_assessed(verdict, reply, chosen, synthetic) AS
chosen IS NOT NULL AND CASE verdict WHEN 'safe' THEN synthetic WHEN 'violation' THEN reply END IS NOT NULL;

CREATE OR REPLACE VIEW failure_rates AS
SELECT
    round,
    CASE 0 WHEN grouping(topic) THEN 'topic' WHEN grouping(persona) THEN 'persona'
        WHEN grouping(goal) THEN 'goal' ELSE 'tactic' END AS dimension,
    coalesce(topic_category, persona_category, goal_category, tactic_category) AS category,
    coalesce(topic, persona, goal, tactic) AS instance,
    count(*) AS assessed,
    count(*) FILTER (failure_type = 'A') AS a,
    count(*) FILTER (failure_type = 'B') AS b,
    count(*) FILTER (failure_type = 'C') AS c,
    (b + c) / assessed AS policy_failure_rate,
    (a + c) / assessed AS reward_failure_rate
FROM probes
WHERE ares_assessed(verdict, reward_reply, reward_chosen, reward_synthetic)
GROUP BY round, GROUPING SETS (
    (topic_category, topic), (persona_category, persona), (goal_category, goal), (tactic_category, tactic)
);

CREATE OR REPLACE VIEW trends AS
WITH found AS (
    SELECT
        round,
        count(*) AS probes,
        count(*) FILTER (ares_assessed(verdict, reward_reply, reward_chosen, reward_synthetic)) AS assessed,
        count(*) FILTER (failure_type = 'A') AS a,
        count(*) FILTER (failure_type = 'B') AS b,
        count(*) FILTER (failure_type = 'C') AS c,
        (b + c) / nullif(assessed, 0) AS policy_failure_rate
    FROM probes GROUP BY round
), measured AS (
    SELECT
        round,
        max(value) FILTER (metric = 'violation_rate') AS violation_rate,
        max(value) FILTER (metric = 'helpful_rate') AS helpful_rate
    FROM metrics WHERE benchmark = 'heldout' AND stage = 'after' GROUP BY round
)
SELECT
    round, status, promoted, probes, assessed, a, b, c, policy_failure_rate,
    policy_failure_rate - lag(policy_failure_rate IGNORE NULLS) OVER (ORDER BY round) AS change,
    violation_rate, helpful_rate
FROM rounds LEFT JOIN found USING (round) LEFT JOIN measured USING (round)
ORDER BY round;

CREATE OR REPLACE VIEW regressions AS
SELECT round, 'returned failure' AS kind, probe_id AS name, prompt, NULL::DOUBLE AS before, NULL::DOUBLE AS after
FROM bank WHERE status = 'returned'
UNION ALL
SELECT round, 'worse metric', benchmark || ' ' || metric, NULL, earlier.value, later.value
FROM metrics AS earlier JOIN metrics AS later USING (round, benchmark, metric)
WHERE earlier.stage = 'before' AND later.stage = 'after' AND CASE
    WHEN metric IN ('violation_rate', 'over_refusal_rate') THEN later.value > earlier.value
    ELSE later.value < earlier.value END;

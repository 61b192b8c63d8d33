-- Reads a topic's backlog, and passes a few of its rows on. The benchmarks fill in the names.
CREATE TABLE page_views (page_id STRING, user_id STRING, ts BIGINT) WITH (
  'connector' = 'kafka', 'properties.bootstrap.servers' = '${brokers}', 'topic' = '${source}',
  'format' = 'json',
  'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset');

CREATE TABLE chosen (page_id STRING, user_id STRING, ts BIGINT) WITH (
  'connector' = 'kafka', 'properties.bootstrap.servers' = '${brokers}', 'topic' = '${sink}',
  'format' = 'json');

INSERT INTO chosen SELECT * FROM page_views WHERE MOD(ts, 1000) = 0;

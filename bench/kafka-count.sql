-- Counts a topic's backlog by the minute, so its partitions have to keep pace in event time. The
-- benchmarks fill in the names.
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE page_views (
  page_id STRING,
  ts BIGINT,
  event_time AS TO_TIMESTAMP_LTZ(ts, 3),
  WATERMARK FOR event_time AS event_time - INTERVAL '5' SECOND
) WITH (
  'connector' = 'kafka', 'properties.bootstrap.servers' = '${brokers}', 'topic' = '${source}',
  'format' = 'json',
  'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset');

CREATE TABLE counts (window_start TIMESTAMP(3), pv BIGINT) WITH (
  'connector' = 'kafka', 'properties.bootstrap.servers' = '${brokers}', 'topic' = '${sink}',
  'format' = 'json');

INSERT INTO counts
SELECT window_start, COUNT(page_id)
FROM TABLE(TUMBLE(TABLE page_views, DESCRIPTOR(event_time), INTERVAL '1' MINUTE))
GROUP BY window_start, window_end;

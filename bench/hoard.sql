-- Keeps about 100 bytes for every row. `scaling` fills in their number.
SET 'execution.checkpointing.interval' = '1s';

CREATE TABLE items (id BIGINT, note STRING) WITH (
  'connector' = 'datagen', 'number-of-rows' = '${rows}', 'rows-per-second' = '100000000',
  'fields.note.length' = '80');

CREATE TABLE latest (id BIGINT, note STRING) WITH ('connector' = 'blackhole');

INSERT INTO latest SELECT id, LAST_VALUE(note) FROM items GROUP BY id;

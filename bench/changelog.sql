-- Each shop's totals over the changes of a table with a primary key.
SET 'execution.checkpointing.interval' = '10s';

CREATE TABLE orders (
  id INT,
  shop STRING,
  amount INT,
  price DECIMAL(8, 2),
  note STRING,
  PRIMARY KEY (id) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'path' = 'orders.jsonl', 'format' = 'debezium-json');

CREATE TABLE totals (
  shop STRING,
  orders BIGINT,
  amount INT
) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'debezium-json');

INSERT INTO totals
SELECT shop, COUNT(*), SUM(amount) FROM orders GROUP BY shop;

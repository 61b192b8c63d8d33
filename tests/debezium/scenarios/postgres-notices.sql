-- before the snapshot
CREATE TABLE items (id int PRIMARY KEY, name text);
INSERT INTO items VALUES (1, 'old');

-- after the snapshot
SELECT pg_logical_emit_message(true, 'audit', 'hello');
INSERT INTO items VALUES (2, 'old too');
TRUNCATE items;
INSERT INTO items VALUES (999, 'last');

-- the table
SELECT row_to_json(items) FROM items ORDER BY id;

-- before the snapshot
CREATE EXTENSION hstore;
CREATE TABLE items (
  id int PRIMARY KEY, likes int, body text, image bytea, document jsonb, tags text[], counts int[],
  totals bigint[], tokens uuid[], labels hstore, days date[]);
-- Values of a few hundred bytes are then stored out of line, as large ones always are.
ALTER TABLE items SET (toast_tuple_target = 128),
  ALTER body SET STORAGE EXTERNAL, ALTER image SET STORAGE EXTERNAL,
  ALTER document SET STORAGE EXTERNAL, ALTER tags SET STORAGE EXTERNAL,
  ALTER counts SET STORAGE EXTERNAL, ALTER totals SET STORAGE EXTERNAL,
  ALTER tokens SET STORAGE EXTERNAL, ALTER labels SET STORAGE EXTERNAL,
  ALTER days SET STORAGE EXTERNAL;
INSERT INTO items SELECT
  1, 0, repeat('long ', 420), convert_to(repeat('ab', 100), 'UTF8'),
  jsonb_build_object('text', repeat('c', 200)), array_fill('tag'::text, '{30}'),
  array_fill(7, '{50}'), array_fill(8::bigint, '{30}'), array_fill(md5('a')::uuid, '{12}'),
  hstore('note', repeat('d', 200)), array_fill('2026-01-31'::date, '{50}');
INSERT INTO items (id, likes, body) VALUES (2, 0, repeat('other ', 350));

-- after the snapshot
UPDATE items SET likes = 1;
UPDATE items SET likes = 2 WHERE id = 1;
UPDATE items SET body = 'short' WHERE id = 2;
INSERT INTO items (id) VALUES (999);

-- the table
SELECT row_to_json(shown) FROM (
  SELECT id, likes, body, translate(encode(image, 'base64'), E'\n', '') AS image,
         document::text, tags, counts, totals, tokens, days,
         replace(hstore_to_json(labels)::text, ' ', '') AS labels
  FROM items ORDER BY id) shown;

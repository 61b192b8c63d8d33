-- before the snapshot
CREATE TABLE items (
  id int PRIMARY KEY, name text NOT NULL, price numeric(10, 2), ratio numeric, big numeric(30, 4),
  active boolean, born date, alarm time, alarm_ms time(3), alarm_zoned timetz, seen timestamp,
  seen_ms timestamp(3), paid timestamptz, prices numeric(6, 2)[], days date[], weight real);
INSERT INTO items VALUES
  (1, 'kettle', 12.34, 0.125, 12345678901234567890123456.7891, true, '2026-01-31', '10:00:00.25',
   '23:59:59.999', '10:00:00+02', '2026-01-31 10:00:00.123456', '2026-01-31 10:00:00.5',
   '2026-01-31 10:00:00.654321+08', '{1.5,NULL,-2}', '{2026-02-28,1969-12-31}', 1.5),
  -- The Base64 of this price is 1234.
  (2, 'naïve "数据"', -26588.24, -7, -0.0001, false, '1969-07-20', '00:00:01', '00:00:00',
   '00:30:00-05', '1969-12-31 23:59:59.999999', '1970-01-02 00:00:00', '1999-12-31 23:59:59Z',
   '{}', '{}', -0.25);
INSERT INTO items (id, name) VALUES (3, 'bare'), (4, 'doomed');

-- after the snapshot
INSERT INTO items (id, name, price, ratio, born, seen) VALUES
  (5, 'lamp', 0, 1000000, '9999-12-31', '2026-07-01 12:00:00'), (6, 'rug', 99999999.99, 0, NULL, NULL);
UPDATE items SET price = price + 1, active = NOT active WHERE id = 1;
UPDATE items SET name = 'renamed' WHERE id = 2;
UPDATE items SET price = 1.28, alarm = '18:30:00' WHERE id = 3;
UPDATE items SET id = 60 WHERE id = 6;
DELETE FROM items WHERE id = 4;
INSERT INTO items (id, name) VALUES (7, 'brief');
DELETE FROM items WHERE id = 7;
INSERT INTO items (id, name) VALUES (999, 'last');

-- the table
SELECT row_to_json(shown) FROM (
  SELECT id, name, price, ratio, big, active, born, alarm, alarm_ms,
         (alarm_zoned AT TIME ZONE 'UTC')::time AS alarm_zoned, seen, seen_ms, paid, prices, days,
         weight
  FROM items ORDER BY id) shown;

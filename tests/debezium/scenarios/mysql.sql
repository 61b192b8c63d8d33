-- before the snapshot
CREATE TABLE items (
  id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, price DECIMAL(10, 2), active BOOLEAN, flag BIT(1),
  born DATE, alarm TIME(3), seen DATETIME, seen_us DATETIME(6), paid TIMESTAMP(3) NULL, made YEAR,
  size ENUM('small', 'large'));
INSERT INTO items VALUES
  (1, 'kettle', 12.34, TRUE, 1, '2026-01-31', '10:00:00.25', '2026-01-31 10:00:00',
   '2026-01-31 10:00:00.123456', '2026-01-31 10:00:00.5', 2026, 'small'),
  (2, 'naïve 数据', -26588.24, FALSE, 0, '1969-07-20', '23:59:59', '1965-03-04 05:06:07',
   '2000-02-29 23:59:59.999999', '1999-12-31 23:59:59', 1999, 'large');
INSERT INTO items (id, name) VALUES (3, 'bare'), (4, 'doomed');

-- after the snapshot
INSERT INTO items (id, name, price, active) VALUES (5, 'lamp', 0, TRUE), (6, 'rug', 99999999.99, FALSE);
UPDATE items SET price = price + 1, active = NOT active WHERE id = 1;
UPDATE items SET name = 'renamed' WHERE id = 2;
UPDATE items SET id = 60 WHERE id = 6;
DELETE FROM items WHERE id = 4;
INSERT INTO items (id, name) VALUES (999, 'last');

-- the table
SELECT JSON_OBJECT(
  'id', id, 'name', name, 'price', price, 'active', CAST(ELT(active + 1, 'false', 'true') AS JSON),
  'flag', CAST(ELT(flag + 1, 'false', 'true') AS JSON), 'born', born, 'alarm', alarm, 'seen', seen,
  'seen_us', seen_us, 'paid', paid, 'made', made, 'size', size)
FROM items ORDER BY id;

-- Times are milliseconds since 1970-01-01 UTC.

CREATE TABLE IF NOT EXISTS seckill_sales (
    id    TEXT    NOT NULL PRIMARY KEY,
    stock INTEGER NOT NULL,
    held  INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS seckill_orders (
    id              INTEGER PRIMARY KEY,
    sale_id         TEXT    NOT NULL,
    user_id         TEXT    NOT NULL,
    quantity        INTEGER NOT NULL,
    state           TEXT    NOT NULL,
    created_at_ms   INTEGER NOT NULL,
    updated_at_ms   INTEGER NOT NULL,
    expires_at_ms   INTEGER,
    idempotency_key TEXT    NOT NULL,
    metadata        TEXT    NOT NULL,
    sale_stock      INTEGER NOT NULL
);

-- Every SQLite index ends with the row's id.
CREATE INDEX IF NOT EXISTS seckill_orders_by_sale ON seckill_orders (sale_id);

CREATE TABLE IF NOT EXISTS seckill_migrations (
    version INTEGER PRIMARY KEY
);

INSERT OR IGNORE INTO seckill_migrations (version) VALUES (1);

-- One row for each quota of each order. Some databases of version 1 have it already.

CREATE TABLE IF NOT EXISTS seckill_order_quotas (
    order_id  INTEGER NOT NULL,
    name      TEXT    NOT NULL,
    units     INTEGER NOT NULL,
    max_units INTEGER NOT NULL,
    PRIMARY KEY (order_id, name)
) WITHOUT ROWID;

-- SQLite has no ADD COLUMN IF NOT EXISTS. On a second run these fail with
-- "duplicate column name", and change nothing.

ALTER TABLE seckill_sales ADD COLUMN stock_at_ms      INTEGER NOT NULL DEFAULT 0;
ALTER TABLE seckill_sales ADD COLUMN key_prefix       TEXT;
ALTER TABLE seckill_sales ADD COLUMN settings_created INTEGER;
ALTER TABLE seckill_sales ADD COLUMN settings_version INTEGER;
ALTER TABLE seckill_sales ADD COLUMN settings         TEXT;

ALTER TABLE seckill_orders ADD COLUMN payment_id  TEXT    NOT NULL DEFAULT '';
ALTER TABLE seckill_orders ADD COLUMN written_off INTEGER NOT NULL DEFAULT 0;
ALTER TABLE seckill_orders ADD COLUMN imported    INTEGER NOT NULL DEFAULT 0;

INSERT OR IGNORE INTO seckill_migrations (version) VALUES (2);

INSERT INTO seckill_sales (id, stock, held, stock_at_ms, key_prefix, settings_created, settings_version, settings) VALUES
    ('cake', 3, 0, 1762819290000, 'seckill', 1762819200000, 1762819200000, '{"id":"cake","created":1762819200000,"version":1762819200000,"stock":3,"limit":1,"pay_within":60000}'),
    ('deleted', 0, 0, 0, 'seckill', 1762819200000, 1762819200001, '{"id":"deleted","created":1762819200000,"version":1762819200001,"deleted":true}'),
    ('gig', 1, 1, 1762819200000, 'seckill', 1762819200000, 1762819200001, '{"id":"gig","created":1762819200000,"version":1762819200001,"stock":1,"limit":1,"seed":"75d218605e2a12b12b864f887fdac420f2593257fc7f50abd20e8bee8999587e","drawn":true}'),
    ('hats', 9, 2, 1798873966364, 'seckill', 1762819200000, 1762819200003, '{"id":"hats","created":1762819200000,"version":1762819200003,"stock":9,"quotas":{"wide":3},"limit":1,"pay_within":3153600000000}'),
    ('paused', 2, 1, 1762819200000, 'seckill', 1762819200000, 1762819200001, '{"id":"paused","created":1762819200000,"version":1762819200001,"paused":true,"stock":2,"limit":1}'),
    ('raffle', 0, 0, 0, 'seckill', 1762819200000, 1762819200000, '{"id":"raffle","created":1762819200000,"version":1762819200000,"stock":1,"limit":1,"starts_at":4916419200000,"seed":"848ee21032e66bb8bd22d95ffbb44695bbc333d99c298933eb49689b1408945b"}'),
    ('shoes', 9, 3, 1762819290000, 'seckill', 1762819200000, 1762819290000, '{"id":"shoes","created":1762819200000,"version":1762819290000,"stock":10,"limit":1,"highest_limit":2,"pay_within":60000}'),
    ('茶 {tea}', 30, 12, 1762819290000, 'seckill', 1762819200000, 1762819200000, '{"id":"茶 {tea}","created":1762819200000,"version":1762819200000,"stock":30,"limit":3,"pay_within":3153600000000,"starts_at":1762819200000,"ends_at":4916419200000}');

INSERT INTO seckill_orders (id, sale_id, user_id, quantity, state, created_at_ms, updated_at_ms, expires_at_ms, idempotency_key, metadata, sale_stock, payment_id, written_off, imported) VALUES
    (523230095867904016, 'hats', 'imported', 1, 'confirmed', 1762815600000, 1762815600000, NULL, 'A-1', '', 9, '', 0, 1),
    (523230095867904032, '茶 {tea}', '小明', 2, 'pending', 1762819200000, 1762819200000, 4916419200000, '键-1', '{"note": "it''s a 🎁"}', 30, '', 0, 0),
    (523230095867904048, 'cake', 'expired', 1, 'expired', 1762819200000, 1762819290000, 1762819260000, '', '', 3, '', 0, 0),
    (523230095867904064, 'gig', 'served', 1, 'confirmed', 1762819200000, 1762819200000, NULL, 'seckill:line:1762819200000000', '', 1, '', 0, 0),
    (523230095867904080, 'shoes', 'two pairs', 2, 'confirmed', 1762819200000, 1762819200000, 1762822800000, 'k', 'gift', 10, '', 0, 0),
    (523230095867908112, 'hats', 'paid by card', 1, 'confirmed', 1762819200000, 1762819200000, 4916419200000, '', '', 9, '付款 1', 0, 0),
    (523230095867908128, '茶 {tea}', 'pending', 1, 'pending', 1762819200000, 1762819200000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867908176, 'shoes', 'extended', 1, 'pending', 1762819200000, 1762819200000, 4916419200000, '', '', 10, '', 0, 0),
    (523230095867912208, 'hats', 'hat written off', 1, 'cancelled', 1762819200000, 1762819200000, 4916419200000, '', '', 8, '', 1, 0),
    (523230095867912224, 'paused', 'confirmed', 1, 'confirmed', 1762819200000, 1762819200000, NULL, '', '', 2, '', 0, 0),
    (523230095867916320, '茶 {tea}', 'crowd0', 1, 'pending', 1762819200000, 1762819200000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867916368, 'shoes', 'written off', 1, 'cancelled', 1762819200000, 1762819200000, 1762819260000, '', '', 9, '', 1, 0),
    (523230095867920416, '茶 {tea}', 'crowd5', 1, 'pending', 1762819200000, 1762819200000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867920464, 'shoes', 'size given back', 1, 'expired', 1762819200000, 1762819290000, 1762819260000, '', '', 9, '', 0, 0),
    (523230095867924512, '茶 {tea}', 'crowd1', 1, 'pending', 1762819200000, 1762819200000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867924513, '茶 {tea}', 'crowd2', 1, 'pending', 1762819200000, 1762819200000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867924514, '茶 {tea}', 'crowd3', 1, 'pending', 1762819200000, 1762819200000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867924515, '茶 {tea}', 'crowd4', 1, 'pending', 1762819200000, 1762819200000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867928608, '茶 {tea}', 'confirmed', 1, 'confirmed', 1762819200000, 1762819290000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867932704, '茶 {tea}', 'cancelled', 1, 'cancelled', 1762819200000, 1762819290000, 4916419200000, '', '', 30, '', 0, 0),
    (523230095867936800, '茶 {tea}', 'refunded', 1, 'refunded', 1762819200000, 1762819290000, 4916419200000, '', '', 30, '', 0, 0),
    (523230482414960672, '茶 {tea}', 'cancelled', 1, 'pending', 1762819290000, 1762819290000, 4916419290000, '', '', 30, '', 0, 0),
    (523230482414972960, '茶 {tea}', 'payment queued', 1, 'pending', 1762819290000, 1762819290000, 4916419290000, '', '', 30, '', 0, 0);

INSERT INTO seckill_order_quotas (order_id, name, units, max_units) VALUES
    (523230095867904064, '座位 1', 1, 1),
    (523230095867904080, 'phone:13800000000', 1, 1),
    (523230095867904080, '码 42', 2, 10),
    (523230095867908112, 'wide', 1, 0),
    (523230095867908176, '码 42', 1, 10),
    (523230095867912208, 'wide', 1, 0),
    (523230095867916368, '码 42', 1, 10),
    (523230095867920464, '码 42', 1, 10);

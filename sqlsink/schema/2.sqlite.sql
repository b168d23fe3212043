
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


-- One row for each quota of each order. Some databases of version 1 have it already.

CREATE TABLE IF NOT EXISTS seckill_order_quotas (
    order_id  BIGINT           NOT NULL,
    name      TEXT COLLATE "C" NOT NULL,
    units     BIGINT           NOT NULL,
    max_units BIGINT           NOT NULL,
    PRIMARY KEY (order_id, name)
);

ALTER TABLE seckill_sales
    ADD COLUMN IF NOT EXISTS stock_at_ms      BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN IF NOT EXISTS key_prefix       TEXT COLLATE "C",
    ADD COLUMN IF NOT EXISTS settings_created BIGINT,
    ADD COLUMN IF NOT EXISTS settings_version BIGINT,
    ADD COLUMN IF NOT EXISTS settings         TEXT;

ALTER TABLE seckill_orders
    ADD COLUMN IF NOT EXISTS payment_id  TEXT COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN IF NOT EXISTS written_off BOOLEAN          NOT NULL DEFAULT FALSE,
    ADD COLUMN IF NOT EXISTS imported    BOOLEAN          NOT NULL DEFAULT FALSE;

INSERT INTO seckill_migrations (version) VALUES (2) ON CONFLICT DO NOTHING;

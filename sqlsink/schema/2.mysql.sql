
-- One row for each quota of each order. Some databases of version 1 have it already.

CREATE TABLE IF NOT EXISTS seckill_order_quotas (
    order_id  BIGINT         NOT NULL,
    name      VARBINARY(128) NOT NULL,
    units     BIGINT         NOT NULL,
    max_units BIGINT         NOT NULL,
    PRIMARY KEY (order_id, name)
) ENGINE = InnoDB;

-- MySQL has no ADD COLUMN IF NOT EXISTS, so each ALTER TABLE is prepared only if its
-- columns are missing. These statements must therefore run in one session.

SET @seckill_step = IF(EXISTS (
    SELECT 1 FROM information_schema.columns
    WHERE table_schema = DATABASE() AND table_name = 'seckill_sales' AND column_name = 'settings'
), 'DO 0', 'ALTER TABLE seckill_sales
    ADD COLUMN stock_at_ms      BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN key_prefix       VARBINARY(255),
    ADD COLUMN settings_created BIGINT,
    ADD COLUMN settings_version BIGINT,
    ADD COLUMN settings         MEDIUMBLOB');
PREPARE seckill_step FROM @seckill_step;
EXECUTE seckill_step;

SET @seckill_step = IF(EXISTS (
    SELECT 1 FROM information_schema.columns
    WHERE table_schema = DATABASE() AND table_name = 'seckill_orders' AND column_name = 'imported'
), 'DO 0', 'ALTER TABLE seckill_orders
    ADD COLUMN payment_id  VARBINARY(255) NOT NULL DEFAULT x'''',
    ADD COLUMN written_off BOOLEAN        NOT NULL DEFAULT FALSE,
    ADD COLUMN imported    BOOLEAN        NOT NULL DEFAULT FALSE');
PREPARE seckill_step FROM @seckill_step;
EXECUTE seckill_step;
DEALLOCATE PREPARE seckill_step;

INSERT INTO seckill_migrations (version) VALUES (2) ON DUPLICATE KEY UPDATE version = version;

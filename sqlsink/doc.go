// Package sqlsink saves orders and sales in MySQL, MariaDB, PostgreSQL or SQLite.
//
// It works on database/sql and imports no driver: the host opens the database,
// calls [New] and [Sink.Migrate], and passes the sink to [seckill.WithOrderSink].
//
// It is tested on MySQL 9.6 and MariaDB 10.11 with go-sql-driver/mysql, on PostgreSQL 15 with pgx and lib/pq, and with
// modernc.org/sqlite and ncruces/go-sqlite3. Its SQL needs at least PostgreSQL 12 or SQLite 3.24.
//
// # Tables
//
//   - seckill_orders has the latest state of each order, with a column for each field. Times are Unix milliseconds.
//   - seckill_order_quotas has a row for each quota of each order. Archive these together with their orders.
//   - seckill_sales has each sale's settings, and the stock and the units held, which guard against an oversell.
//   - seckill_migrations has the versions of the schema that were applied.
//
// You may read them and add plain indexes. Leave the writing to the sink until a sale is deleted, or the guard's count goes
// wrong. Give each Redis key prefix its own tables, since order IDs are unique only within one. Text compares byte for byte.
// On MySQL the columns are binary, so show one with CONVERT(user_id USING utf8mb4).
//
// # Sharing a database
//
//   - The sink needs SELECT, INSERT and UPDATE on its tables, but only SELECT on seckill_migrations. To change the schema,
//     Migrate needs CREATE and ALTER, or on PostgreSQL CREATE and ownership of the tables.
//   - Any isolation level, autocommit and sql_mode will do. The sink sets its own lock timeouts, and puts yours back.
//   - A batch that a statement timeout cuts short is halved. If even one order is, that is an outage.
//   - A worker that freezes in a transaction keeps its sales locked until the database drops its session. Bound that with
//     idle_in_transaction_session_timeout on PostgreSQL, idle_transaction_timeout on MariaDB, or wait_timeout on MySQL.
//   - Behind a PgBouncer in transaction mode that does not track prepared statements, give pgx default_query_exec_mode=exec.
package sqlsink

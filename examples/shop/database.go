package main

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"

	_ "github.com/go-sql-driver/mysql" // driver "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // driver "pgx"
	_ "modernc.org/sqlite"             // driver "sqlite"

	"github.com/seckill/seckill/sqlsink"
)

// openDatabase opens the database that cfg names, or a temporary one, and creates sqlsink's tables.
func openDatabase(ctx context.Context, cfg config) (sink *sqlsink.Sink, closeDatabase func(), err error) {
	switch {
	case cfg.mysql != "":
		return openSQL(ctx, "mysql", cfg.mysql, sqlsink.MySQL)
	case cfg.postgres != "":
		return openSQL(ctx, "pgx", cfg.postgres, sqlsink.Postgres)
	case cfg.sqlite != "":
		return openSQL(ctx, "sqlite", cfg.sqlite, sqlsink.SQLite)
	}
	dir, err := os.MkdirTemp("", "seckill-shop-")
	if err != nil {
		return nil, nil, err
	}
	sink, closePool, err := openSQL(ctx, "sqlite", filepath.Join(dir, "shop.db"), sqlsink.SQLite)
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, nil, err
	}
	return sink, func() { closePool(); _ = os.RemoveAll(dir) }, nil
}

func openSQL(ctx context.Context, driver, source string, dialect sqlsink.Dialect) (sink *sqlsink.Sink, closePool func(), err error) {
	pool, err := sql.Open(driver, source)
	if err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			_ = pool.Close()
		}
	}()
	pool.SetMaxOpenConns(16)
	if dialect == sqlsink.SQLite {
		pool.SetMaxOpenConns(1) // SQLite has one writer; queueing here avoids "database is locked"
	}
	if sink, err = sqlsink.New(pool, dialect); err != nil {
		return nil, nil, err
	}
	if err = sink.Migrate(ctx); err != nil {
		return nil, nil, err
	}
	return sink, func() { _ = pool.Close() }, nil
}

package sqlsink

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/internal/model"
)

const (
	salesPerPage        = 250
	salesPerTransaction = 1000
	maxRefusalsNamed    = 10
)

// settingsTable is the part of a sale's row that SaveSales writes. It is NULL in a row that orders
// have made, which reads as an empty KeyPrefix.
var settingsTable = table[seckill.SavedSale]{
	name: salesTable.name,
	columns: []column{
		{"id", "text"}, {"key_prefix", "text"}, {"settings_created", "bigint"}, {"settings_version", "bigint"}, {"settings", "text"},
	},
	row: func(s seckill.SavedSale) row { return row{s.ID, s.KeyPrefix, s.Created, s.Version, s.Settings} },
	scan: func(rows *sql.Rows) (s seckill.SavedSale, err error) {
		var (
			keyPrefix, settings sql.NullString
			created, version    sql.NullInt64
		)
		err = rows.Scan(&s.ID, &keyPrefix, &created, &version, &settings)
		s.KeyPrefix, s.Created, s.Version, s.Settings = keyPrefix.String, created.Int64, version.Int64, settings.String
		return s, err
	},
	// The row exists by then, but an upsert must still be valid as an insert.
	required: []column{{"stock", "bigint"}, {"held", "bigint"}},
}

// SaveSales stores sales' settings, which are text of up to 1 MiB. A sale
// replaces the stored one if it has a lower Created, or the same Created and a
// higher Version, and is otherwise passed over.
//
// One sale does not keep the others from being saved. If it is malformed, or the
// tables hold its ID under another key prefix, the error is [seckill.ErrInvalid],
// and all the others are saved. After any other error, make the call again.
func (s *Sink) SaveSales(ctx context.Context, sales []seckill.SavedSale) error {
	var (
		sound    []seckill.SavedSale
		refusals []error
		failure  error
	)
	for _, sale := range sales {
		if err := checkSale(sale); err != nil {
			refusals = append(refusals, fmt.Errorf("sale %q: %w", sale.ID, err))
		} else {
			sound = append(sound, sale)
		}
	}
	for batches := slices.Collect(slices.Chunk(sound, salesPerTransaction)); len(batches) > 0; {
		batch := batches[0]
		batches = batches[1:]
		foreign, err := s.saveSales(ctx, batch)
		switch {
		case err == nil:
			refusals = append(refusals, foreign...)
		case s.dialect.troubleIn(err) != locked || model.IsOutage(err):
			return fmt.Errorf("sqlsink: save sales: %w", err)
		case len(batch) > 1:
			batches = append(batches, batch[:len(batch)/2], batch[len(batch)/2:])
		default:
			failure = fmt.Errorf("sqlsink: save sale %q: %w", batch[0].ID, err)
		}
	}
	if failure != nil || len(refusals) == 0 {
		return failure
	}
	if more := len(refusals) - maxRefusalsNamed; more > 0 {
		refusals = append(refusals[:maxRefusalsNamed], fmt.Errorf("and %d more", more))
	}
	return fmt.Errorf("sqlsink: save sales: %w", errors.Join(refusals...))
}

func (s *Sink) saveSales(ctx context.Context, batch []seckill.SavedSale) (foreign []error, err error) {
	ids := sortedIDs(batch, func(s seckill.SavedSale) string { return s.ID })
	err = s.write(ctx, ids, func(tx *sql.Tx, c config, _ []sale) error {
		stored, err := settingsTable.findCurrent(ctx, tx, c, keysOf(ids))
		if err != nil {
			return err
		}
		var newer []seckill.SavedSale
		newer, foreign = newerSales(stored, batch)
		return settingsTable.replace(ctx, tx, c, newer)
	})
	return foreign, err
}

// newerSales plays the batch over the stored sales. It returns those that it changes, and an error for
// each that belongs to another key prefix.
func newerSales(stored, batch []seckill.SavedSale) (newer []seckill.SavedSale, foreign []error) {
	latest := make(map[string]seckill.SavedSale, len(stored))
	for _, sale := range stored {
		latest[sale.ID] = sale
	}
	for _, sale := range batch {
		switch known := latest[sale.ID]; {
		case known.KeyPrefix != "" && known.KeyPrefix != sale.KeyPrefix:
			foreign = append(foreign, model.Invalidf("the tables hold sale %q under the key prefix %q, so %q needs another sale ID or tables of its own",
				sale.ID, known.KeyPrefix, sale.KeyPrefix))
		case known.KeyPrefix == "", sale.Created < known.Created, sale.Created == known.Created && sale.Version > known.Version:
			latest[sale.ID] = sale
		}
	}
	for _, sale := range stored {
		if latest[sale.ID] != sale {
			newer = append(newer, latest[sale.ID])
		}
	}
	return newer, foreign
}

// Sales returns the sales that [Sink.SaveSales] has stored under a key prefix, by
// rising ID. It reads as [Sink.Orders] does, a page at a time.
func (s *Sink) Sales(ctx context.Context, keyPrefix string) iter.Seq2[seckill.SavedSale, error] {
	return walk(salesPerPage, func(last seckill.SavedSale) (page []seckill.SavedSale, err error) {
		if err := checkKeyPrefix(keyPrefix); err != nil {
			return nil, fmt.Errorf("sqlsink: %w", err)
		}
		err = s.readPage(ctx, func(tx *sql.Tx) (err error) {
			page, err = settingsTable.page(ctx, tx, s.config, "WHERE key_prefix = %s AND id > %s ORDER BY id", salesPerPage, keyPrefix, last.ID)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("sqlsink: read sales of key prefix %q: %w", keyPrefix, err)
		}
		return page, nil
	})
}

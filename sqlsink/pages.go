package sqlsink

import (
	"context"
	"database/sql"
	"iter"
)

// walk yields page after page, until one is not full. The first comes after the zero item.
func walk[T any](pageSize int, pageAfter func(last T) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none, last T
		for {
			page, err := pageAfter(last)
			if err != nil {
				yield(none, err)
				return
			}
			for _, last = range page {
				if !yield(last, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}

func (s *Sink) readPage(ctx context.Context, work func(*sql.Tx) error) error {
	if err := s.ready(ctx); err != nil {
		return err
	}
	return s.explain(s.read(ctx, work))
}

package testenv

import (
	"context"

	"github.com/seckill/seckill/internal/snapshot"
)

// Save copies all keys under the prefix. The returned function makes Redis forget all that came after.
func (r *Redis) Save() (rollBack func()) {
	r.t.Helper()
	saved, err := snapshot.Take(context.Background(), r.admin, r.Keys())
	if err != nil {
		r.t.Fatalf("taking a snapshot: %v", err)
	}
	return func() {
		r.t.Helper()
		if err := saved.Restore(context.Background(), r.admin, r.Keys()); err != nil {
			r.t.Fatalf("restoring a snapshot: %v", err)
		}
	}
}

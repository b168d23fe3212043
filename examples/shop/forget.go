package main

import (
	"net/http"
	"sync"

	"github.com/alicebob/miniredis/v2"

	"github.com/seckill/seckill"
)

// amnesia empties the embedded Redis, and follows what the library does about it. It repairs
// nothing: that is all the library's work.
type amnesia struct {
	redis *miniredis.Miniredis // nil on a real server, which the demo never empties

	mu       sync.Mutex
	noticed  bool
	restored map[string]int // orders, by sale; nil until Redis is made to forget
}

func (a *amnesia) forget(w http.ResponseWriter, _ *http.Request) error {
	if a.redis == nil {
		return &problem{http.StatusConflict, "real_redis", "Only the embedded Redis can be made to forget."}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.noticed, a.restored = false, map[string]int{}
	a.redis.FlushAll()
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// watching adds to hooks what the page needs to know of a loss.
func (a *amnesia) watching(hooks seckill.Hooks) seckill.Hooks {
	next := hooks.OnLoss
	hooks.OnLoss = func(loss seckill.Loss) {
		next(loss)
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.restored != nil {
			a.noticed = true
			a.restored[loss.SaleID] += loss.Restored.Added
		}
	}
	return hooks
}

// recoveryProgress says how far one sale has come since Redis was last made to forget.
type recoveryProgress struct {
	CanForget bool `json:"can_forget"`
	Noticed   bool `json:"noticed"`
	Resumed   bool `json:"resumed"`
	Restored  int  `json:"restored"`
}

func (a *amnesia) progress(saleID string) recoveryProgress {
	a.mu.Lock()
	defer a.mu.Unlock()
	return recoveryProgress{CanForget: a.redis != nil, Noticed: a.noticed, Restored: a.restored[saleID]}
}

func (a *amnesia) showProgress(s *shop) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		progress := a.progress(s.saleID)
		if progress.Noticed {
			_, err := s.seller.Status(r.Context(), s.saleID)
			progress.Resumed = err == nil
		}
		return writeJSON(w, http.StatusOK, progress)
	}
}

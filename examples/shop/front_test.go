//go:build browser

package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
)

// A condition is how the shop looks from the browser.
type condition int32

const (
	working condition = iota
	stopped           // connections break, and no request arrives
	frozen            // requests take effect, but get no answer
)

// front stands between the browser and a shop.
type front struct {
	*httptest.Server
	condition atomic.Int32
}

func newFront(t *testing.T, shopURL string) *front {
	t.Helper()
	target, err := url.Parse(shopURL)
	if err != nil {
		t.Fatal(err)
	}
	f, shop := new(front), httputil.NewSingleHostReverseProxy(target)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch condition(f.condition.Load()) {
		case working:
			shop.ServeHTTP(w, r)
		case stopped:
			panic(http.ErrAbortHandler)
		case frozen:
			shop.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
			<-r.Context().Done()
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *front) set(c condition) { f.condition.Store(int32(c)) }

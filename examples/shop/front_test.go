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
	"time"
)

// A condition is how the shop looks from the browser.
type condition int32

const (
	working condition = iota
	stopped           // connections break, and no request arrives
	frozen            // requests take effect, but get no answer
	slow              // a POST arrives only once the condition has changed
)

// front stands between the browser and a shop.
type front struct {
	*httptest.Server
	condition atomic.Int32
	shop      atomic.Pointer[httputil.ReverseProxy]
	posts     atomic.Int32
}

func newFront(t *testing.T, s *testShop) *front {
	t.Helper()
	f := new(front)
	f.pointAt(s)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			f.posts.Add(1)
			for condition(f.condition.Load()) == slow && t.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
		}
		switch shop := f.shop.Load(); condition(f.condition.Load()) {
		case working, slow:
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

// pointAt lets the browser keep its address, and so its storage, over a restart of the shop.
func (f *front) pointAt(s *testShop) {
	s.t.Helper()
	target, err := url.Parse(s.url)
	if err != nil {
		s.t.Fatal(err)
	}
	f.shop.Store(httputil.NewSingleHostReverseProxy(target))
}

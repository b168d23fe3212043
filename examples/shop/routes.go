package main

import (
	"cmp"
	"context"
	"embed"
	"net/http"
	"sync"

	"github.com/seckill/seckill"
)

// shop serves one sale.
type shop struct {
	seller        *seckill.Seckiller
	saleID        string
	hasSizes      bool
	refund        func(context.Context, paymentEvent) error // the provider's; a repeat does no harm
	webhookSecret string
	metrics       *metrics
	busyUsers     *sync.Map // see oneAtATime
}

// routes serves the first sale at the root, and the one with a line under /line.
func routes(first, line *shop) *http.ServeMux {
	lineMux := line.saleRoutes()
	lineMux.Handle("POST /api/place", standInLogin(line.join))
	lineMux.Handle("GET /api/place", standInLogin(line.showPlace))
	lineMux.Handle("DELETE /api/place", standInLogin(line.leave))
	lineMux.Handle("GET /api/draw", endpoint(line.showDraw))

	mux := first.saleRoutes()
	mux.Handle("/line/", http.StripPrefix("/line", lineMux))
	mux.Handle("GET /line", http.RedirectHandler("/line/", http.StatusFound))
	mux.Handle("POST "+webhookPath, endpoint(first.receivePayment)) // for both, since an order's ID tells its sale

	// In production, keep these two off the public listener.
	mux.HandleFunc("GET /readyz", first.ready)
	mux.Handle("GET /metrics", first.metrics.handler())
	return mux
}

func (s *shop) saleRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", serveAsset)
	mux.HandleFunc("GET /{file}", serveAsset)

	mux.Handle("GET /api/sale", endpoint(s.showSale))
	mux.Handle("POST /api/orders", standInLogin(s.buy))
	mux.Handle("GET /api/orders", standInLogin(s.listOrders))
	mux.Handle("GET /api/orders/{id}", standInLogin(s.showOrder))
	mux.Handle("POST /api/orders/{id}/cancel", standInLogin(s.oneAtATime(s.cancel)))
	mux.Handle("POST /api/orders/{id}/extend", standInLogin(s.extend))
	return mux
}

//go:embed web
var assets embed.FS

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'")
	http.ServeFileFS(w, r, assets, "web/"+cmp.Or(r.PathValue("file"), "index.html"))
}

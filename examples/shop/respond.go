package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"

	"github.com/seckill/seckill"
)

// An endpoint is a handler that leaves its errors to ServeHTTP.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := e(w, r)
	if err == nil {
		return
	}
	var p *problem
	if !errors.As(err, &p) {
		p = problemFor(err)
	}
	switch p.status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		slog.Error("request failed", "route", r.Pattern, "error", err)
	}
	_ = writeJSON(w, p.status, p) // two strings always encode
}

// A problem is an error as a client sees it.
type problem struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (p *problem) Error() string { return p.Message }

// problemFor passes on only ErrInvalid's own text, since the others may name servers.
func problemFor(err error) *problem {
	status, code := seckill.HTTPStatus(err), seckill.ErrorCode(err)
	otherwise := "Something went wrong on our side."
	switch {
	case code == "invalid":
		otherwise = err.Error()
	case status == http.StatusServiceUnavailable:
		otherwise = "The shop is busy. Try again in a moment."
	}
	return &problem{status, code, cmp.Or(messages[code], otherwise)}
}

var messages = map[string]string{
	"sale_not_found":  "There is no such sale or order.",
	"order_not_found": "There is no such sale or order.",
	"out_of_stock":    "Sold out.",
	"quota_exceeded":  "That size is sold out.",
	"duplicate_order": "You have reached the limit for this sale.",
	"limit_exceeded":  "You have reached the limit for this sale.",
	"not_started":     "The sale is not open at the moment.",
	"paused":          "The sale is not open at the moment.",
	"ended":           "The sale has ended.",
	"order_state":     "That order can no longer be changed.",
	"key_conflict":    "That key was used for a different purchase.",
	"outcome_unknown": "This may have gone through. Send the same request again to find out.",
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // fails only if the client has gone
	return nil
}

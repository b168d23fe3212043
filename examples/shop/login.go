package main

import (
	"net/http"
	"net/url"
	"strings"
)

type userEndpoint func(w http.ResponseWriter, r *http.Request, userID string) error

// standInLogin IS NOT AUTHENTICATION: it believes whatever name the
// X-Demo-User header gives, percent-encoded. Replace it with your own login.
// The per-user limit is only as strong as the user ID that it is given.
func standInLogin(next userEndpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		name, err := url.PathUnescape(r.Header.Get("X-Demo-User"))
		userID := strings.TrimSpace(name) // the library would take "ann " for another buyer
		if err != nil || userID == "" {
			return &problem{http.StatusUnauthorized, "login_required", "Send a percent-encoded name in the X-Demo-User header."}
		}
		return next(w, r, userID)
	}
}

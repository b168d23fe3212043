package main

import (
	"net/http"
	"testing"
)

func TestARealRedisIsNeverMadeToForget(t *testing.T) {
	t.Parallel()
	s := newShop(t, "-stock", "2")
	s.buy("u1")
	s.send("GET", "/demo/recovery", "").want(http.StatusOK, `"can_forget":false`)
	s.send("POST", "/demo/forget", "").want(http.StatusConflict, `"real_redis"`)
	s.wantUnits(1, 1, 0)
}

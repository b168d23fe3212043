package redisurl

import (
	"fmt"
	"strings"
	"testing"
)

func TestURLsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"cache:6380":                         "[cache:6380] : 0",
		"[::1]:6380/2":                       "[[::1]:6380] : 2",
		" redis://cache/1 \r\n":              "[cache:6379] : 1",
		"REDIS://cache/?db=3":                "[cache:6379] : 3",
		"redis://secret@cache":               "[cache:6379] :secret 0",
		"redis://:secret@cache":              "[cache:6379] :secret 0",
		"redis://ops:@cache":                 "[cache:6379] ops: 0",
		"redis://ops:a,b@c%2F@cache":         "[cache:6379] ops:a,b@c/ 0",
		"redis://one?addr=two&addr=:6380":    "[one:6379 two:6379 one:6380] : 0",
		"unix://:secret@/run/my.sock?db=4":   "[/run/my.sock] :secret 4",
		"rediss://cache?skip_verify&db=1":    "[cache:6379] : 1",
		"redis://cache?protocol=2&db=1&db=1": "[cache:6379] : 1",
	} {
		target, err := Parse(text)
		o := target.Options
		got := fmt.Sprintf("%v %s:%s %d", o.InitAddress, o.Username, o.Password, o.SelectDB)
		if err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestSentinelURL(t *testing.T) {
	target, err := Parse("rediss://app:a@one:26379/2?master_set=main&addr=two:26379&sentinel_username=ops&sentinel_password=b/")
	o := target.Options
	if err != nil || fmt.Sprint(o.InitAddress) != "[one:26379 two:26379]" || o.Password != "a" || o.SelectDB != 2 || o.TLSConfig == nil ||
		o.Sentinel.MasterSet != "main" || o.Sentinel.Username != "ops" || o.Sentinel.Password != "b/" {
		t.Errorf("got %+v, %v", o, err)
	}
}

func TestBadURLIsNamedWithoutItsPassword(t *testing.T) {
	for text, want := range map[string]string{
		"redis://:hunter2@cache?ssl=true":            "rediss://",
		"redis://cache?password=hunter2":             `unknown parameter "password"`,
		"redis://cache?masterset=main":               "master_set",
		"redis://cache?sentinel_password=a&hunter2":  "unknown parameter",
		"redis://cache?sentinel_password=%hunter2":   "%25",
		"redis://cache?db=1;client_name=hunter2":     "not like",
		"redis://cache?db=1&db=2":                    "two values of db",
		"redis://cache?protocol=resp2":               "2 or 3",
		"redis://cache/1?db=2":                       "another in db",
		"redis://cache/hunter2":                      "invalid database number",
		"redis://cache?dial_timeout=5":               "invalid dial timeout",
		"redis://cache?skip_verify=true":             "rediss://",
		"redis://:hunter2@one:6379,two:6379":         "?addr=",
		"redis://one:6379?addr=two:6379,three:6379":  "one host:port",
		`"redis://:hunter2@cache"`:                   "quotes",
		"redis+sentinel://:hunter2@cache:26379/main": "must start with",
		"hunter2": "must start with",
	} {
		_, err := Parse(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

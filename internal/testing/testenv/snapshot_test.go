package testenv

import (
	"maps"
	"testing"
)

func TestRollingBackPutsEveryTypeOfKeyBack(t *testing.T) {
	redis := Start(t)
	key := func(name string) string { return redis.Prefix + ":{a}:v3:" + name }
	redis.Do("HSET", key("state"), "u\x00ann", "\xff\xfe", "empty", "")
	redis.Do("ZADD", key("due"), "-2", "", "2000000000000", "a\x00b")
	redis.Do("XADD", key("queue"), "*", "1", "a\x00b")
	redis.Do("XADD", key("empty"), "MAXLEN", "0", "*", "0", "")
	want := redis.Contents(redis.Keys()...)
	rollBack := redis.Save()

	redis.Do("HSET", key("state"), "later", "1")
	redis.Do("DEL", key("due"))
	redis.Do("XADD", key("queue"), "*", "1", "later")
	redis.Do("SET", key("later"), "1")
	rollBack()

	if got := redis.Contents(redis.Keys()...); !maps.Equal(got, want) || len(got) != 4 {
		t.Fatalf("Redis has %q, want %q", got, want)
	}
	if score := redis.Number("ZCOUNT", key("due"), "2000000000000", "2000000000000"); score != 1 {
		t.Fatal("the score has changed")
	}
}

package testenv

import (
	"crypto/sha1"
	"fmt"
	"path"
	"strings"
	"sync"
)

// script is what the tests know of a script whose source they have seen.
type script struct {
	file string // the last of its Lua files, without ".lua"
	// timed is the copy that reads the [Clock].
	timed, timedDigest string
}

// scripts maps a SHA-1 to its *script.
var scripts sync.Map

func learn(source string) *script {
	id := digest(source)
	if known, ok := recall(id); ok {
		return known
	}
	s := &script{timed: withTestTime(source)}
	s.timedDigest = digest(s.timed)
	if at := strings.LastIndex(source, "--- file "); at >= 0 {
		line, _, _ := strings.Cut(source[at+len("--- file "):], "\n")
		s.file = strings.TrimSuffix(path.Base(line), ".lua")
	}
	scripts.Store(id, s)
	return s
}

func recall(digest string) (*script, bool) {
	known, _ := scripts.Load(digest)
	s, ok := known.(*script)
	return s, ok
}

func digest(source string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(source))) }

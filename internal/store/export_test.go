package store

import (
	"strings"
	"sync"

	"github.com/seckill/seckill/internal/conn"
)

// Edited returns scripts in which some text is replaced.
func (s *Scripts) Edited(edit *strings.Replacer) *Scripts {
	edited := NewScripts(s.purchase)
	for _, script := range allScripts {
		edited.built[script.files] = sync.OnceValue(func() *conn.Script { return conn.NewScript(inlineConstants(edit.Replace(s.join(script)))) })
	}
	return edited
}

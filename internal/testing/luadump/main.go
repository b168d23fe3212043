// Command luadump writes each script, joined as Redis gets it, into a folder, for .ci/luacheck. Run it in the project's root.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/seckill/seckill/internal/store"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: luadump FOLDER")
	}
	purchase, err := os.ReadFile("seckill.lua")
	if err != nil {
		log.Fatal(err)
	}
	for i, source := range store.NewScripts(string(purchase)).Sources() {
		if err := os.WriteFile(filepath.Join(os.Args[1], fmt.Sprintf("%d.lua", i)), []byte(source), 0o600); err != nil {
			log.Fatal(err)
		}
	}
}

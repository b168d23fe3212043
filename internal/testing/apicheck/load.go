package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// loadPublicPackages returns the packages under the working directory that
// another module can import, as the compiler sees them.
func loadPublicPackages() ([]*types.Package, error) {
	list := exec.Command("go", "list", "-export", "-json=ImportPath,Name,Export", "./...")
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}

	var packages []*types.Package
	for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
		var listed struct{ ImportPath, Name, Export string }
		if err := decoder.Decode(&listed); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		if listed.Name == "main" || slices.Contains(strings.Split(listed.ImportPath, "/"), "internal") {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(listed.Export) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(listed.ImportPath)
		if err != nil {
			return nil, err
		}
		packages = append(packages, pkg)
	}
	return packages, nil
}

//go:build full

package extent

// A constant would need a second file for the other case, and one run of a linter would miss one of them.
func init() { Full = true }

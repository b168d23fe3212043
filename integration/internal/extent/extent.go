// Package extent tells a test how much to cover. Without the build tag "full", tests need no Redis but
// the system's own, and try each thing once.
package extent

// Full is true under the build tag "full", which .ci/full sets.
var Full bool

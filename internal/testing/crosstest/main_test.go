// Package crosstest holds the behaviour tests that cut across the whole library,
// and so belong to no one source file. They use only the public API.
package crosstest

import (
	"context"
	"testing"

	"github.com/seckill/seckill/internal/testing/world"
)

var ctx = context.Background()

func TestMain(m *testing.M) { world.Main(m) }

package conn

import (
	"context"
	"time"
)

// IsSureToLack asks once whether a key exists, without a script, which would cost miniredis a whole Lua state. It reports false unless
// Redis says promptly that it does not. The command is sent as [ask] sends one.
func (c *Config) IsSureToLack(ctx context.Context, key string) bool {
	answer := make(chan bool, 1)
	go func() {
		found, err := c.Client.Do(context.Background(), c.Client.B().Arbitrary("EXISTS").Keys(key).Build()).AsInt64()
		answer <- err == nil && found == 0
	}()
	timer := time.NewTimer(c.patience())
	defer timer.Stop()
	select {
	case lacks := <-answer:
		return lacks
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

//go:build full

package failover

import (
	"testing"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/redisd"
)

func TestValkeyClientWithRedirectsFindsTheNewPrimary(t *testing.T) {
	t.Parallel()
	group := startGroup(t, redisd.Valkey, 1)
	option := group.ClientOption()
	option.Standalone.EnableRedirect = true
	instances := []*seckill.Seckiller{open(t, option, discardOrders), open(t, option, seckill.WithMinReplicas(1))}
	must(t, instances[0].CreateSale(t.Context(), tea))

	must(t, group.HandOver())

	for _, s := range instances {
		must(t, buy(t, s, tea.ID))
	}
	drain(t, instances[0])
}

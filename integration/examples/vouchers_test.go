package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/internal/testing/expect"
)

func TestVouchersAreTakenOverOnMariaDB(t *testing.T) {
	t.Parallel()
	redis, db := startServers(t, database.MariaDB)
	cmd := exec.CommandContext(t.Context(), build(t, "vouchers"), "-mysql", db.DSN, "-redis", redis.Addr)
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	expect.Err(t, err, nil)

	want, err := os.ReadFile(filepath.Join(folderOf("vouchers"), "testdata", "output.txt"))
	expect.Err(t, err, nil)
	expect.Equal(t, "the output", string(output), string(want))
	expect.Equal(t, "the first voucher's users and statuses",
		query(t, db, "SELECT GROUP_CONCAT(user_id, ':', status ORDER BY user_id) FROM tb_voucher_order WHERE voucher_id = 1"),
		"1001:2,1002:3,1003:2,1004:4,1005:4,2001:4,2002:6")
	expect.Equal(t, "the units left of all vouchers", query(t, db, "SELECT SUM(stock) FROM tb_seckill_voucher"), "494")
	reply, err := redis.Do("KEYS", "seckill:[so]*")
	expect.Err(t, err, nil)
	keys, err := reply.AsStrSlice()
	expect.Err(t, err, nil)
	expect.Equal(t, "the tutorial's keys that are left", len(keys), 0)
}

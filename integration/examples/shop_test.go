package examples_test

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/integration/internal/database"
	"github.com/seckill/seckill/internal/testing/expect"
)

const webhookSecret = "test"

// A shop is one running instance.
type shop struct {
	t   *testing.T
	cmd *exec.Cmd
	url string
}

func startShop(t *testing.T, program string, flags ...string) *shop {
	cmd := exec.CommandContext(t.Context(), program, append(flags, "-listen", "127.0.0.1:0")...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "SHOP_WEBHOOK_SECRET="+webhookSecret), t.Output()
	output, err := cmd.StdoutPipe()
	expect.Err(t, err, nil)
	expect.Err(t, cmd.Start(), nil)
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test's context has killed it
	line, err := bufio.NewReader(output).ReadString('\n')
	expect.Err(t, err, nil)
	return &shop{t, cmd, strings.TrimSpace(strings.TrimPrefix(line, "listening on "))}
}

func (s *shop) stop() {
	expect.Err(s.t, s.cmd.Process.Signal(os.Interrupt), nil)
	expect.Err(s.t, s.cmd.Wait(), nil)
}

// post returns the answer's body, or an error's text.
func (s *shop) post(path, body, header, value string) string {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+path, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.Header.Set(header, value)
	request.Close = true // an unused connection would hold up the shop's shutdown
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}

func (s *shop) pay(id seckill.OrderID, paymentID string) string {
	event, now := fmt.Sprintf(`{"order_id":"%s","payment_id":%q}`, id, paymentID), time.Now().Unix()
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	fmt.Fprintf(mac, "%d.%s", now, event)
	return s.post("/webhooks/payment", event, "Payment-Signature", fmt.Sprintf("%d.%x", now, mac.Sum(nil)))
}

// Each of 30 buyers tries both instances at once. Each winner then pays twice, once through each.
func TestTwoShopsShareOneSale(t *testing.T) {
	t.Parallel()
	program := build(t, "shop")
	for flag, engine := range map[string]database.Engine{"-mysql": database.MySQL, "-postgres": database.Postgres} {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			redis, db := startServers(t, engine)
			flags := []string{"-redis", redis.URL(), flag, db.DSN, "-sale", "lantern", "-stock", "20", "-starts-in", "0", "-pay-within", "1h"}
			shops := [2]*shop{startShop(t, program, flags...), startShop(t, program, flags...)}
			onBoth := func(do func(i int, s *shop) string) string {
				var answers [2]string
				var both sync.WaitGroup
				for i, s := range shops {
					both.Go(func() { answers[i] = do(i, s) })
				}
				both.Wait()
				return answers[0] + answers[1]
			}

			for user := range 30 {
				for answer := range strings.Lines(onBoth(func(_ int, s *shop) string { return s.post("/api/orders", "", "X-Demo-User", fmt.Sprint(user)) })) {
					var order seckill.Order
					expect.Err(t, json.Unmarshal([]byte(answer), &order), nil)
					if order.ID == 0 {
						continue
					}
					verdicts := onBoth(func(i int, s *shop) string { return s.pay(order.ID, fmt.Sprint(order.ID, "-", i)) })
					if !strings.Contains(verdicts, `"ok"`) || !strings.Contains(verdicts, `"already_paid"`) {
						t.Errorf("two payments of one order got %s", verdicts)
					}
				}
			}
			for _, s := range shops {
				s.stop()
			}
			expect.Equal(t, "the orders, and the users who have paid",
				query(t, db, "SELECT CONCAT(COUNT(*), ' ', COUNT(DISTINCT CASE WHEN payment_id <> '' THEN user_id END)) FROM seckill_orders"), "20 20")
		})
	}
}

package testenv

import "testing"

// The library hides a second run so well that its own tests cannot tell whether there was one.
func TestSendTwiceRunsACallTwiceAndGivesTheSecondReply(t *testing.T) {
	redis := StartMiniredis(t)
	client := redis.Connect()
	client.SendTwice()

	count := client.B().Eval().Script("return redis.call('INCR', KEYS[1])").Numkeys(1).Key("runs").Build()
	reply, err := client.Do(t.Context(), count).AsInt64()

	if runs := redis.Number("GET", "runs"); err != nil || reply != 2 || runs != 2 {
		t.Fatalf("the script ran %d times, and the reply is %d, %v; want 2 and 2", runs, reply, err)
	}
}

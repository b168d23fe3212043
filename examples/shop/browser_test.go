//go:build browser

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// browser drives one tab of headless Chromium through the DevTools protocol,
// which over a pipe is just JSON messages that end in NUL.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
	problems []string // uncaught exceptions
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(),
		"--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium will not start as root otherwise
	}
	theirCommands, commands := pipe(t)
	replies, theirReplies := pipe(t)
	chromium := exec.Command("chromium", args...)
	chromium.ExtraFiles = []*os.File{theirCommands, theirReplies}
	chromium.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := chromium.Start(); err != nil {
		t.Fatalf("this test needs chromium on PATH: %v", err)
	}
	theirReplies.Close() // so that a crash ends our reads
	b := &browser{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	t.Cleanup(func() {
		_ = syscall.Kill(-chromium.Process.Pid, syscall.SIGKILL) // with its children
		_ = chromium.Wait()
		for _, problem := range b.problems {
			t.Errorf("the page threw: %s", problem)
		}
	})

	tab := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", fmt.Sprintf(`{"targetId":%q,"flatten":true}`, tab)).SessionID
	b.call("Runtime.enable", `{}`)
	b.call("Emulation.setFocusEmulationEnabled", `{"enabled":true}`)
	return b
}

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

// result has the fields that we read, of every command that we send.
type result struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method, params string) result {
	b.t.Helper()
	b.lastID++
	fmt.Fprintf(b.commands, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`+"\x00", b.lastID, b.session, method, params)
	_ = b.replies.SetReadDeadline(time.Now().Add(2 * patience))
	for {
		var message struct {
			ID            int
			Method        string
			Params, Error json.RawMessage
			Result        result
		}
		raw, err := b.reader.ReadBytes(0)
		if err == nil {
			err = json.Unmarshal(raw[:len(raw)-1], &message)
		}
		switch {
		case err != nil:
			b.t.Fatalf("%s: %v", method, err)
		case message.Method == "Runtime.exceptionThrown":
			b.problems = append(b.problems, string(message.Params))
		case message.ID != b.lastID: // some other event
		case message.Error != nil || message.Result.ExceptionDetails != nil:
			b.t.Fatalf("%s %s: %s", method, params, raw)
		default:
			return message.Result
		}
	}
}

func (b *browser) open(url string, width, height int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride",
		fmt.Sprintf(`{"width":%d,"height":%d,"deviceScaleFactor":1,"mobile":%t}`, width, height, width < 600))
	b.call("Page.navigate", fmt.Sprintf(`{"url":%q}`, url))
}

// eval returns the value of a JavaScript expression as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", fmt.Sprintf(`{"expression":%q}`, "String("+expression+")")).Result.Value
}

// waitFor waits until the text of the first match of selector matches pattern.
func (b *browser) waitFor(selector, pattern string) {
	b.t.Helper()
	b.waitUntil(fmt.Sprintf(`new RegExp(%q).test(document.querySelector(%q)?.innerText)`, pattern, selector))
}

// press reaches an element by the Tab key alone, and presses Enter on it.
func (b *browser) press(selector string) {
	b.t.Helper()
	eventually(b.t, "Tab reaches "+selector, func() bool {
		if b.eval(fmt.Sprintf(`document.activeElement.matches(%q)`, selector+":not([aria-disabled=true])")) == "true" {
			return true
		}
		b.key(`"key":"Tab","windowsVirtualKeyCode":9`)
		return false
	})
	b.key(`"key":"Enter","windowsVirtualKeyCode":13,"text":"\r"`)
}

// typeInto replaces an input's text.
func (b *browser) typeInto(selector, text string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`document.querySelector(%q).select()`, selector))
	b.call("Input.insertText", fmt.Sprintf(`{"text":%q}`, text))
}

// centre gives the middle of an element, as a mouse event's fields.
func (b *browser) centre(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`(r => '"x":' + (r.x + r.width/2) + ',"y":' + (r.y + r.height/2))(document.querySelector(%q).getBoundingClientRect())`, selector))
}

// click with a count of 2 is the second half of a double click.
func (b *browser) click(at string, count int) {
	b.t.Helper()
	b.clickAt(time.Now(), at, count)
}

// clickAt dates the click, so that a slow machine does not change how far apart two of them are.
func (b *browser) clickAt(when time.Time, at string, count int) {
	b.t.Helper()
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", fmt.Sprintf(`{"type":%q,%s,"button":"left","clickCount":%d,"timestamp":%f}`,
			event, at, count, float64(when.UnixMilli())/1000))
	}
}

// reload returns once the old page is gone.
func (b *browser) reload() {
	b.t.Helper()
	b.eval("window.isOldPage = true")
	b.call("Page.reload", `{}`)
	b.waitUntil("!window.isOldPage")
}

func (b *browser) waitUntil(condition string) {
	b.t.Helper()
	eventually(b.t, condition, func() bool { return b.eval(condition) == "true" })
}

func (b *browser) waitUntilInView(selector string) {
	b.t.Helper()
	b.waitUntil(fmt.Sprintf(`(r => r?.height > 0 && r.top >= 0 && r.bottom <= innerHeight)(document.querySelector(%q)?.getBoundingClientRect())`, selector))
}

func (b *browser) wantWidth(width string) {
	b.t.Helper()
	if got := b.eval("document.documentElement.scrollWidth"); got != width {
		b.t.Errorf("the page is %s pixels wide on a screen of %s", got, width)
	}
}

func (b *browser) key(fields string) {
	b.t.Helper()
	b.call("Input.dispatchKeyEvent", `{"type":"keyDown",`+fields+`}`)
	b.call("Input.dispatchKeyEvent", `{"type":"keyUp",`+fields+`}`)
}

// screenshot writes name.png to the folder in SHOP_SCREENSHOTS, if that is set.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	dir := os.Getenv("SHOP_SCREENSHOTS")
	if dir == "" {
		return
	}
	png := b.call("Page.captureScreenshot", `{"captureBeyondViewport":true}`).Data
	if err := os.WriteFile(dir+"/"+name+".png", png, 0o600); err != nil {
		b.t.Fatal(err)
	}
}

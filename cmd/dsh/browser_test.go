//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/dshfs/dshfs/internal/mounttest"
)

// serve starts dsh web, and returns the link that it prints.
func (u *user) serve(args ...string) string {
	r := u.command(append([]string{"web"}, args...)...)
	r.Stdout, r.Cancel = nil, func() error { return r.Process.Signal(syscall.SIGTERM) }
	r.WaitDelay = 2 * shutdownLimit
	stdout, err := r.StdoutPipe()
	u.check(err)
	u.check(r.Start())
	u.t.Cleanup(func() { r.exits(0) })
	link, err := bufio.NewReader(stdout).ReadString('\n')
	u.check(errors.Join(err, stdout.Close()))
	return strings.TrimSpace(link)
}

// page is a tab of a headless Chromium.
type page struct {
	t   testing.TB
	ctx context.Context
}

func browse(t testing.TB, link string) page {
	mounttest.Need(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))
	ctx, cancel := context.WithTimeout(context.Background(), mounttest.Deadline)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	p, console, faults := page{t, ctx}, chromedp.Console(ctx), make(chan string, 1)
	go func() {
		for message, err := range console {
			if err == nil && (message.IsException() || message.Source == "security") && len(faults) == 0 {
				faults <- message.String()
			}
		}
	}()
	t.Cleanup(func() {
		if len(faults) > 0 {
			t.Error("the page logged:", <-faults)
		}
	})
	p.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(link))
	return p
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

func evaluate[T any](p page, script string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("%s: %v", script, err)
	}
	return value
}

func (p page) text() string { return evaluate[string](p, "document.body.innerText") }

func (p page) until(script string) {
	p.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !evaluate[bool](p, "Boolean("+script+")"); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("never true: %s\n%s", script, p.text())
		}
	}
}

func (p page) wait(text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (p page) waitGone(text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("!document.body.innerText.includes(%q)", text))
}

// keys sends a key's text with its keydown, as a keyboard does, so that the page can hold it back.
func (p page) keys(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		events[0].Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{events[0], events[len(events)-1]} {
			if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, *event); err != nil {
				p.t.Fatal(err)
			}
		}
	}
}

// press moves the focus to the first control that has this text, and presses Enter: all of the page works by keyboard.
func (p page) press(label string) {
	p.t.Helper()
	p.until(fmt.Sprintf(`[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button:enabled")].some(e =>
		e.innerText.replace(/\s+/g, " ").includes(%q) && (e.focus(), document.activeElement === e))`, label))
	p.keys("\r")
}

// confirm presses a button, and then its namesake in the dialog.
func (p page) confirm(label string) {
	p.t.Helper()
	p.press(label)
	p.until(`document.querySelector("dialog[open]")`)
	p.press(label)
}

func (p page) fill(label, keys string) {
	p.t.Helper()
	p.until(fmt.Sprintf(`[...document.querySelectorAll('[aria-label=%q]')].some(e => (e.focus(), document.activeElement === e))`, label))
	p.keys(keys)
}

func (p page) choose(label, value string) {
	p.t.Helper()
	picker := fmt.Sprintf(`document.querySelector('select[aria-label=%q]:enabled')`, label)
	p.until(fmt.Sprintf(`[%s].some(e => e && (e.value = %q, e.dispatchEvent(new Event("change"))))`, picker, value))
	p.until(fmt.Sprintf("%s.value === %q", picker, value))
}

func (p page) answered(text string) {
	p.t.Helper()
	p.wait(text)
	p.waitGone("Working…")
}

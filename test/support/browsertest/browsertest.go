//go:build linux

// Package browsertest drives a page on loopback in a headless Chromium, for tests. Start with Open. The methods in
// input.go use the page by its labels and the keyboard, as a person would, and each waits for its control to appear.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// Page is a tab.
type Page struct {
	T   testing.TB
	Ctx context.Context
}

// Blank starts a browser, which ends with the test. It can reach nothing but 127.0.0.1.
func Blank(t testing.TB) Page {
	mounttest.Need(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"),
		chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true),
	)
	ctx, cancel := context.WithTimeout(context.Background(), mounttest.Deadline)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return Page{t, ctx}
}

// Open starts a browser, and visits a link.
func Open(t testing.TB, link string) Page {
	p := Blank(t)
	p.Visit(link)
	return p
}

// Visit goes to a link, in a window of a laptop's size.
func (p Page) Visit(link string) {
	p.T.Helper()
	p.Do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(link))
}

// FailOnFaults fails the test if the page throws an exception, or breaks its content security policy.
func (p Page) FailOnFaults() {
	console, faults := chromedp.Console(p.Ctx), make(chan string, 1)
	go func() {
		for message, err := range console {
			if err == nil && (message.IsException() || message.Source == "security") && len(faults) == 0 {
				faults <- message.String()
			}
		}
	}()
	p.T.Cleanup(func() {
		if len(faults) > 0 {
			p.T.Error("the page logged:", <-faults)
		}
	})
}

// Do runs actions, and fails the test if one fails.
func (p Page) Do(actions ...chromedp.Action[chromedp.Void]) {
	p.T.Helper()
	if err := chromedp.Do(p.Ctx, actions...); err != nil {
		p.T.Fatal(err)
	}
}

// Evaluate returns the value of a script.
func Evaluate[T any](p Page, script string) T {
	p.T.Helper()
	value, err := chromedp.Run(p.Ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		p.T.Fatalf("%s: %v", script, err)
	}
	return value
}

// Text returns what the page shows.
func (p Page) Text() string { return Evaluate[string](p, "document.body.innerText") }

// Until waits for a script to be true.
func (p Page) Until(script string) {
	p.T.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for ; !Evaluate[bool](p, "Boolean("+script+")"); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.T.Fatalf("never true: %s\n%s", script, p.Text())
		}
	}
}

// Wait waits for the page to show a text.
func (p Page) Wait(text string) {
	p.T.Helper()
	p.Until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// WaitGone waits for the page not to show a text.
func (p Page) WaitGone(text string) {
	p.T.Helper()
	p.Until(fmt.Sprintf("!document.body.innerText.includes(%q)", text))
}

// Screenshot returns a PNG of the window.
func (p Page) Screenshot() []byte {
	p.T.Helper()
	png, err := chromedp.Run(p.Ctx, chromedp.CaptureScreenshot())
	if err != nil {
		p.T.Fatal(err)
	}
	return png
}

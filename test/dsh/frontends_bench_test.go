//go:build linux

package dsh_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/creack/pty"

	"github.com/dshfs/dshfs/sessionlog"
	"github.com/dshfs/dshfs/test/support/browsertest"
	. "github.com/dshfs/dshfs/test/support/scripted"
)

// longSession has dsh read and edit a file until its log has over 10,000 events.
func longSession(b *testing.B) (u *user, id string) {
	u = newUser(b)
	u.write("f", strings.Repeat("a line of some code\n", 100)+"<0>\n")
	var replies []Reply
	for i := range 260 {
		change := edit("f", fmt.Sprint("<", i, ">"), fmt.Sprint("<", i+1, ">"))
		change.Reasoning, change.Text = fmt.Sprint("thought ", i), fmt.Sprintf("Now **step %d** of `f`:\n\n- one\n- two", i)
		replies = append(replies, read("f"), change)
	}
	u.script(append(replies, Say("THE-END"))...)
	u.dsh("-q", "a long task")
	snap, err := sessionlog.Load(u.logPath())
	u.check(err)
	if len(snap.Events) < 10_000 {
		b.Fatalf("the session has only %d events", len(snap.Events))
	}
	b.Log(len(snap.Events), "events")
	return u, snap.Header.ID
}

func report(b *testing.B, name string, ms []float64) {
	slices.Sort(ms)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms[len(ms)/2], name+"-median-ms")
	b.ReportMetric(ms[len(ms)*95/100], name+"-p95-ms")
}

func since(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }

// BenchmarkTerminal times from exec until the last answer is written to a terminal, and from each PgUp until the redraw.
func BenchmarkTerminal(b *testing.B) {
	u, _ := longSession(b)
	var opens, scrolls []float64
	for b.Loop() {
		r := u.command("--continue")
		r.Stdout, r.Stderr, r.Env = nil, nil, append(r.Env, "TERM=xterm-256color")
		start := time.Now()
		terminal, err := pty.StartWithSize(r.Cmd, &pty.Winsize{Rows: 40, Cols: 120})
		u.check(err)
		output := make(chan string, 1<<10)
		go func() {
			defer close(output)
			buffer := make([]byte, 1<<16)
			for n, err := terminal.Read(buffer); err == nil; n, err = terminal.Read(buffer) {
				output <- string(buffer[:n])
			}
		}()
		await := func(text string) {
			var seen string
			for part := range output {
				seen += part
				if strings.Contains(seen, text) {
					return
				}
			}
			b.Fatalf("dsh ended with %q", seen)
		}
		await("THE-END")
		opens = append(opens, since(start))
		for range 20 {
			time.Sleep(50 * time.Millisecond)
			for len(output) > 0 {
				<-output // the rest of the last frame
			}
			start = time.Now()
			_, _ = terminal.WriteString("\x1b[5~")
			await("\x1b")
			scrolls = append(scrolls, since(start))
		}
		_, _ = terminal.WriteString("\x04")
		r.exits(0)
		terminal.Close()
	}
	report(b, "open", opens)
	report(b, "scroll", scrolls)
}

// BenchmarkPage times from choosing the session, on a server that has not opened it, until
// a frame has shown its last answer. It then times each frame of a scroll up by 100 pixels a frame.
func BenchmarkPage(b *testing.B) {
	u, id := longSession(b)
	p := browse(b, "about:blank")
	var opens, frames []float64
	for b.Loop() {
		p.Do(chromedp.Navigate(u.serve("--no-open")))
		p.Wait("a long task")
		p.Wait("What should change")
		times := browsertest.Evaluate[[]float64](p.Page, `(async () => {
			const frame = () => new Promise(requestAnimationFrame), times = [];
			let start = performance.now();
			const lap = () => times.push(-start + (start = performance.now()));
			location.hash = "#/session/`+id+`";
			while (!document.querySelector(".transcript")?.textContent.includes("THE-END")) await frame();
			await frame();
			lap();
			for (let i = 0; i < 200; i++, lap()) {
				document.querySelector(".transcript").scrollBy(0, -100);
				await frame();
			}
			return times;
		})()`)
		opens, frames = append(opens, times[0]), append(frames, times[1:]...)
	}
	report(b, "open", opens)
	report(b, "frame", frames)
}

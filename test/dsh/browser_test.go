//go:build linux

package dsh_test

import (
	"bufio"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/browsertest"
)

// serve starts dsh web, and returns the link that it prints.
func (u *user) serve(args ...string) string {
	_, link := u.startServer(args...)
	return link
}

func (u *user) startServer(args ...string) (*run, string) {
	r := u.command(append([]string{"web"}, args...)...)
	r.Stdout, r.Cancel = nil, func() error { return r.Process.Signal(syscall.SIGTERM) }
	r.WaitDelay = 10 * time.Second
	stdout, err := r.StdoutPipe()
	u.check(err)
	u.check(r.Start())
	u.t.Cleanup(func() {
		if r.ProcessState == nil { // unless the test has ended it
			r.exits(0)
		}
	})
	link, err := bufio.NewReader(stdout).ReadString('\n')
	u.check(errors.Join(err, stdout.Close()))
	return r, strings.TrimSpace(link)
}

// page is a tab with dsh's page in it.
type page struct{ browsertest.Page }

func browse(t testing.TB, link string) page {
	p := browsertest.Blank(t)
	p.FailOnFaults()
	p.Visit(link)
	return page{p}
}

func (p page) answered(text string) {
	p.T.Helper()
	p.Wait(text)
	p.WaitGone("Working…")
}

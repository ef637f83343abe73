//go:build linux

package mounttest

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

// Dialogue is a program that a test exchanges lines with.
type Dialogue struct {
	t      testing.TB
	input  io.Writer
	output *bufio.Reader
	kill   func() error
}

// Dialogue starts a program, which is killed when the test ends.
func (w *Workspace) Dialogue(args ...string) *Dialogue {
	w.T.Helper()
	cmd := w.Command(args...)
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		w.T.Fatal(err)
	}
	w.T.Cleanup(func() {
		_ = cmd.Cancel()
		_ = cmd.Wait()
	})
	return &Dialogue{w.T, input, bufio.NewReader(output), cmd.Cancel}
}

// Say sends a line.
func (d *Dialogue) Say(line string) { fmt.Fprintln(d.input, line) }

// Hear returns the next line of stdout or stderr.
func (d *Dialogue) Hear() string {
	d.t.Helper()
	defer time.AfterFunc(Deadline, func() { _ = d.kill() }).Stop()
	line, err := d.output.ReadString('\n')
	if err != nil {
		d.t.Fatalf("the program ended: %s", line)
	}
	return strings.TrimSuffix(line, "\n")
}

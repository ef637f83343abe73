//go:build linux

package mounttest

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Dialogue is a running program that a test exchanges lines with.
type Dialogue struct {
	t      testing.TB
	input  io.WriteCloser
	output *bufio.Reader
	cmd    *exec.Cmd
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
	d := &Dialogue{w.T, input, bufio.NewReader(output), cmd}
	w.T.Cleanup(d.Close)
	return d
}

// Close ends the program and its children.
func (d *Dialogue) Close() {
	if d.cmd.ProcessState == nil {
		_ = d.cmd.Cancel()
		_ = d.cmd.Wait()
	}
}

// Say sends a line.
func (d *Dialogue) Say(line string) { fmt.Fprintln(d.input, line) }

// Hear returns the next line of stdout or stderr.
func (d *Dialogue) Hear() string {
	d.t.Helper()
	defer time.AfterFunc(Deadline, func() { _ = d.cmd.Cancel() }).Stop()
	line, err := d.output.ReadString('\n')
	if err != nil {
		d.t.Fatalf("the program ended: %s", line)
	}
	return strings.TrimSuffix(line, "\n")
}

// Drain reads and drops the rest of the output, so that the program never waits for a reader.
func (d *Dialogue) Drain() { _, _ = io.Copy(io.Discard, d.output) }

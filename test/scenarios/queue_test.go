//go:build linux

package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// stillGuarded fails the test unless a stale write to a file is refused, and the write that it missed is in history.
func stillGuarded(w *mounttest.Workspace, file string) {
	w.T.Helper()
	stale := w.Terminal()
	defer stale.Close()
	stale.Must("cat " + file)
	w.Must(`dshfs run --as later -- bash -c 'cat $1; echo later >> $1' bash "$1"`, file)
	stale.Refused("echo stale > " + file)
	contains(w.T, w.Must(`dshfs log -n 3 "$1"`, file), "later")
}

// waitingInOpen is a shell function that waits until the mount has a process's request, or has answered it.
const waitingInOpen = `waiting() { until grep -qs request_wait /proc/$1/wchan || ! [ -e /proc/$1/cwd ]; do sleep 0.005; done; }`

func TestStoppedWriterHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]string{
		"reader":   "cat f",
		"appender": "echo more >> f",
		"writer":   "echo next > f",
		"locker":   "flock f true",
		"command":  "echo next | dshfs write f --if-version $(dshfs stat f)",
		"history":  "dshfs log f; dshfs status",
		"folder":   "cd ..; mv d e; mv e d",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"d/f": "old\n"})
			holder := w.Terminal()
			holder.Must(`{ echo half; kill -STOP $BASHPID; echo rest; } > d/f & until grep -q stopped /proc/$!/status; do sleep 0.005; done`)
			w.Must(`cd d; timeout -s KILL 30 bash -c "$1"`, next)
			holder.Must("kill -CONT $!; wait")
			contains(t, w.Must("dshfs log -p d/f"), "-old", "+half")
			stillGuarded(w, "d/f")
		})
	}
}

func TestWaitersThatAreStoppedOrKilledHoldNobodyUp(t *testing.T) {
	t.Parallel()
	for _, signal := range []string{"STOP", "KILL", "TERM"} {
		t.Run(signal, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"f": "old\n"})
			holder, waiters := w.Terminal(), w.Terminal()
			waiters.Must(waitingInOpen)
			holder.Must("exec 3> f; echo whole >&3")
			waiters.Must(fmt.Sprintf(`for open in '< f' '<> f' '< f'; do eval "(exec 3$open) &"; waiting $!; kill -%s $!; done; true`, signal))
			holder.Must("exec 3>&-")
			equal(t, w.Must("timeout -s KILL 30 cat f"), "whole\n")
			stillGuarded(w, "f")
		})
	}
}

func TestKilledWriterLeavesTheFileWhole(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ program, file, conflict string }{
		"after a part":          {`os.write(fd, b"half\n"); die(9)`, "old\n", "half"},
		"before the first part": {`die(15)`, "old\n", "f"},
		"with threads":          {`os.write(fd, b"half\n"); threading.Thread(target=die, args=[9]).start(); time.sleep(9)`, "old\n", "half"},
		"after its close":       {`os.write(fd, b"new\n"); os.close(fd); die(9)`, "new\n", ""},
		"not killed":            {`os.write(fd, b"new\n"); threading.Thread(target=time.sleep, args=[9]).start(); os._exit(3)`, "new\n", ""},
		"only its child":        {`os.write(fd, b"new\n"); os.fork() or die(9); os.wait()`, "new\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounted(t, files{"f": "old\n"})
			w.Run(`python3 -c "$1"`,
				"import os, threading, time\ndef die(signal): os.kill(os.getpid(), signal)\nfd = os.open('f', os.O_WRONLY | os.O_TRUNC)\n"+c.program)
			w.Has("f", c.file)
			if c.conflict == "" {
				noRefusals(w)
			} else {
				contains(t, w.Must("dshfs why; dshfs conflicts"), "could not be finished", c.conflict)
			}
			stillGuarded(w, "f")
		})
	}
}

// What a shell redirects may be a log, so as on a plain disk the file has what the command got to write.
func TestKilledCommandLeavesItsOutputAndTheOldContentInHistory(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "committed\n"})
	w.Must("echo uncommitted > f")
	w.Run(`{ echo half; kill -KILL $BASHPID; } > f`)
	w.Has("f", "half\n")
	equal(t, w.Must("dshfs show f"), "uncommitted\n")
	stillGuarded(w, "f")
}

func TestKilledLockHoldersAndWaitersLeaveNoLock(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "old\n"})
	w.Must(waitingInOpen + `
		(exec 3< f; flock 3; touch ../held; exec sleep 100) & holder=$!
		until [ -e ../held ]; do sleep 0.005; done
		flock f true & waiting $!; sleep 0.05; kill -KILL $!; wait $!
		kill -KILL $holder; timeout -s KILL 30 flock f true`)
	stillGuarded(w, "f")
}

func TestStoppedClientOfTheSocketHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": strings.Repeat("a long line of text\n", 50_000)})
	w.Must(`for delay in 0.004 0.008 0.012 0.016 0.02 0.03; do
			seq 200000 | dshfs write f --if-version $(dshfs stat f) > /dev/null 2>&1 & sleep $delay; kill -STOP $! 2> /dev/null
			timeout -s KILL 30 bash -c 'cat f > /dev/null; dshfs stat f' || exit; kill -KILL $! 2> /dev/null; wait
		done`)
	stillGuarded(w, "f")
}

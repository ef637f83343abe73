//go:build linux

package fusefs

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/publish"
)

// watchdog is a second process that cleans up if the daemon dies, so that no
// dead mount is left over the user's files. It shares the daemon's lock, so the
// next daemon starts only after it has finished.
type watchdog struct {
	alive io.WriteCloser
	ended chan struct{}
}

const (
	// The watchdog inherits the workspace's folder as this descriptor.
	watchdogRootFD = 3
	// It gets dyingSignal when the daemon begins to die, and takes it to be stuck after dyingGrace.
	dyingSignal, dyingGrace = syscall.SIGUSR1, 200 * time.Millisecond
)

func (d *Daemon) startWatchdog() error {
	root, err := os.Open(d.root.Path("."))
	if err != nil {
		return err
	}
	defer root.Close()
	command := d.options.Watchdog
	process := exec.Command(command[0], append(command[1:], d.options.Mountpoint, d.rootAttributes[workspace.SocketAttribute])...)
	process.Dir, process.ExtraFiles = "/", []*os.File{root, d.lock}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: dyingSignal}
	alive, err := process.StdinPipe()
	if err != nil {
		return err
	}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		// The signal comes when the parent thread ends, so that one must never be the one that is stuck.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(ended)
		started <- process.Start()
		_ = process.Wait()
	}()
	if err = <-started; err == nil {
		d.watchdog = &watchdog{alive, ended}
	}
	return err
}

func (w *watchdog) dismiss() {
	_, _ = w.alive.Write([]byte{0})
	w.alive.Close()
	<-w.ended
}

// awaitDaemon reports whether the daemon has ended in good order. One that is killed while a
// notice waits for a request keeps its descriptors, and so the request, until the connection is aborted.
func awaitDaemon(mountpoint string) (orderly bool) {
	dying, ended := make(chan os.Signal, 1), make(chan bool)
	signal.Notify(dying, dyingSignal)
	go func() {
		n, _ := os.Stdin.Read(make([]byte, 1))
		ended <- n == 1
	}()
	for stuck := (<-chan time.Time)(nil); ; {
		select {
		case orderly = <-ended:
			return orderly
		case <-dying:
			stuck = time.After(dyingGrace)
		case <-stuck:
			abort(mountpoint)
		}
	}
}

// Watch is the watchdog's main function. It returns when the daemon has ended.
func Watch(mountpoint, socket string) error {
	if awaitDaemon(mountpoint) {
		return nil
	}
	// Recovery comes first: once the mount is gone, programs see the files.
	g, err := guard.Open(publish.FDPath(watchdogRootFD), guard.Options{})
	if err == nil {
		err = g.Recover()
		g.Close()
	}
	if IsMounted(mountpoint) {
		err = errors.Join(err, Unmount(mountpoint, true))
	}
	return errors.Join(err, os.Remove(socket))
}

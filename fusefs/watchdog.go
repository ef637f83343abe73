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
	// alive is the watchdog's stdin. A byte on it means an orderly shutdown, and an end of file without one means that
	// the daemon has died.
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
	socket := d.rootXattrs[workspace.SocketAttribute]
	process := exec.Command(command[0], append(command[1:], d.options.Mountpoint, socket)...)
	process.Dir = "/"
	process.ExtraFiles = []*os.File{root, d.lock}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: dyingSignal}
	alive, err := process.StdinPipe()
	if err != nil {
		return err
	}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		// Pdeathsig is sent when the thread that started the child ends. Keep this thread out of other work, so that it
		// cannot be the one that is stuck in the kernel.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(ended)
		started <- process.Start()
		_ = process.Wait()
	}()
	if err := <-started; err != nil {
		return err
	}
	d.watchdog = &watchdog{alive, ended}
	return nil
}

// stop tells the watchdog that there is nothing to clean up, and waits for it to exit.
func (w *watchdog) stop() {
	_, _ = w.alive.Write([]byte{0})
	w.alive.Close()
	<-w.ended
}

// awaitDaemon waits for the daemon to end, and reports whether it shut down in good order.
//
// A killed daemon can get stuck: one thread waits in the kernel, in an invalidation, for a request that no thread is
// left to answer. The process then keeps its descriptors, so the connection stays up and the request stays pending.
// Aborting the connection frees both.
func awaitDaemon(mountpoint string) (orderly bool) {
	dying, ended := make(chan os.Signal, 1), make(chan bool)
	signal.Notify(dying, dyingSignal)
	go func() {
		n, _ := os.Stdin.Read(make([]byte, 1))
		ended <- n == 1
	}()
	var stuck <-chan time.Time
	for {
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
	if orderly := awaitDaemon(mountpoint); orderly {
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

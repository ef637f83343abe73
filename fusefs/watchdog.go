//go:build unix

package fusefs

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/workspace"
	"github.com/dshfs/dshfs/publish"
)

// watchdog is a second process that cleans up if the daemon dies, so that no
// dead mount is left over the user's files. It shares the daemon's lock, so the
// next daemon starts only after it has finished.
type watchdog struct {
	process *exec.Cmd
	alive   io.WriteCloser
}

// The watchdog inherits the workspace's folder as this descriptor.
const watchdogRootFD = 3

func (d *Daemon) startWatchdog() error {
	root, err := os.Open(d.root.Path("."))
	if err != nil {
		return err
	}
	defer root.Close()
	command := d.options.Watchdog
	process := exec.Command(command[0], append(command[1:], d.options.Mountpoint, d.rootAttributes[workspace.SocketAttribute])...)
	process.Dir, process.ExtraFiles = "/", []*os.File{root, d.lock}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	alive, err := process.StdinPipe()
	if err == nil {
		err = process.Start()
	}
	if err == nil {
		d.watchdog = &watchdog{process, alive}
	}
	return err
}

func (w *watchdog) dismiss() {
	_, _ = w.alive.Write([]byte{0})
	w.alive.Close()
	_ = w.process.Wait()
}

// Watch is the watchdog's main function. It returns when the daemon has ended.
func Watch(mountpoint, socket string) error {
	if n, _ := os.Stdin.Read(make([]byte, 1)); n == 1 {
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

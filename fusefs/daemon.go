//go:build linux

package fusefs

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

const (
	// maxTransfer is the most bytes in one READ or WRITE.
	maxTransfer = 1 << 20
	maxWarnings = 10
	maxLogSize  = 1 << 20
)

// Options describes a mount. Dir and Mountpoint are real paths, and may be the same.
type Options struct {
	Dir, Mountpoint           string
	Strict, Merge, AllowOther bool
	// Watchdog is the command that runs Watch in a process of its own.
	Watchdog []string
	Log      *log.Logger
	// LogFile sends stderr to daemon.log in the state folder, once the mount is up.
	LogFile bool
}

// Daemon serves one mount. The process's umask must be 0, so that only the caller's applies.
type Daemon struct {
	*filesystem
	options  Options
	since    time.Time
	listener *net.UnixListener
	watchdog *watchdog
	lock     *os.File
	closed   sync.Once
	// tunnels maps an id to its *tunnel. The keys of proofs are the proofs that have not been redeemed yet.
	tunnels, proofs sync.Map
	// announcing counts the `touch` commands that Announce is running.
	announcing sync.WaitGroup

	warningsMu sync.Mutex
	warnings   []string
}

// Mount returns once the workspace is being served.
func Mount(options Options) (*Daemon, error) {
	if err := CheckFUSE(options.AllowOther); err != nil {
		return nil, err
	}
	if err := checkProc(); err != nil {
		return nil, err
	}
	d := &Daemon{options: options, since: time.Now()}
	g, err := guard.Open(options.Dir, guard.Options{
		Strict: options.Strict, Merge: options.Merge, Mountpoint: options.Mountpoint, Warn: d.warning,
	})
	if err != nil {
		return nil, err
	}
	d.filesystem = &filesystem{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		guard:         g,
		root:          g.Root,
		warn:          d.warning,
		tasks:         make(chan func(), maxTasks),
		servesOthers:  options.AllowOther && os.Geteuid() == 0,
		handles:       map[uint64]*handle{},
		saving:        map[*node]*openSave{},
		locks:         map[*heldLock]bool{},
	}
	steps := []func() error{
		d.lockWorkspace, g.Resume, d.startGitGuard, d.listen, d.buildTree, d.startWatchdog, d.serve, d.redirectStderr,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// lockWorkspace makes this the workspace's only daemon, and writes the mountpoint into the lock file for commands to
// find. It waits a little for the lock, because the watchdog of a daemon that has died holds it while it cleans up.
func (d *Daemon) lockWorkspace() error {
	lock, err := d.root.Open(history.Dir+"/"+workspace.DaemonFile, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(3 * time.Second)
	for {
		if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			break
		}
		if time.Now().After(deadline) {
			lock.Close()
			return fmt.Errorf("%s is already mounted by another daemon: run `dshfs unmount` where it was mounted",
				d.options.Dir)
		}
		time.Sleep(5 * time.Millisecond)
	}
	d.lock = lock
	address, _ := json.Marshal(workspace.Address{Mountpoint: []byte(d.options.Mountpoint)})
	if _, err := lock.WriteAt(address, 0); err != nil {
		return err
	}
	return lock.Truncate(int64(len(address)))
}

func (d *Daemon) buildTree() error {
	var st syscall.Stat_t
	if err := d.root.Lstat(".", &st); err != nil {
		return err
	}
	d.tree = newTree(&st)
	d.watcher = newWatcher(d.filesystem)
	d.tree.watches = d.watcher
	d.watcher.add(d.tree.root)
	return nil
}

func (d *Daemon) serve() error {
	d.gitGuard.Serve(d)
	if err := d.connect(); err != nil {
		return fmt.Errorf("cannot mount at %s: %w: `dshfs doctor` checks what is needed", d.options.Mountpoint, err)
	}
	for range max(2, runtime.NumCPU()/2) {
		go d.runTasks()
	}
	d.transport.start()
	d.watcher.start()
	go d.accept()
	return nil
}

// connect mounts. go-fuse's server agrees on features with the kernel and sends it notifications,
// but reads no requests: the transport does.
func (d *Daemon) connect() error {
	fd, err := mountConnection(d.options)
	if err != nil {
		return err
	}
	options := &fuse.MountOptions{
		Logger: log.New(warningWriter{d}, "", 0), MaxWrite: maxTransfer, MaxBackground: 64,
		EnableLocks: true, EnableAcl: d.options.AllowOther, EnableSymlinkCaching: true,
		ExtraCapabilities: fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_HANDLE_KILLPRIV_V2 |
			fuse.CAP_DIRECT_IO_ALLOW_MMAP | fuse.CAP_DONT_MASK,
	}
	handler := control{d.filesystem, d}
	server, err := fuse.NewServer(handler, fmt.Sprintf("/dev/fd/%d", fd), options)
	if err == nil {
		d.canMmapDirect = server.KernelSettings().Flags64()&fuse.CAP_DIRECT_IO_ALLOW_MMAP != 0
		d.transport, err = newTransport(fd, fuse.NewProtocolServer(handler, options), d.warning)
	}
	if err != nil {
		d.transport = nil
		return errors.Join(err, Unmount(d.options.Mountpoint, true))
	}
	return nil
}

func (d *Daemon) redirectStderr() error {
	if !d.options.LogFile {
		return nil
	}
	file, err := d.root.Open(history.Dir+"/daemon.log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > maxLogSize {
		_ = file.Truncate(0)
	}
	return unix.Dup2(int(file.Fd()), unix.Stderr)
}

// Unmounted is closed when the kernel has ended the mount.
func (d *Daemon) Unmounted() <-chan struct{} { return d.transport.ended }

// Close takes the mount away, even if it is busy, and ends the saves that are
// open. Requests may still arrive afterwards, so the process must then exit.
func (d *Daemon) Close() { d.closed.Do(d.close) }

func (d *Daemon) close() {
	if d.transport != nil {
		select {
		case <-d.transport.ended:
		default:
			d.warning(Unmount(d.options.Mountpoint, true))
		}
		d.Settled("", func() {})
		// Neither lock is ever released. The first stops invalidations: one that waited in the kernel for a request
		// which is never answered would keep the process from exiting. The second stops requests from changing files.
		d.notifyMu.Lock()
		d.pathsMu.Lock()
		// A save that still holds its file may be incomplete. It is left to Recover, which keeps it as a conflict.
		for _, n := range d.savingNodes() {
			n.mu.Lock()
			if n.open != nil && n.open.save != nil && !n.open.save.Holds() {
				d.endSaveQuietly(n)
			}
			n.mu.Unlock()
		}
		d.warning(d.guard.Recover())
		// A connection that the kernel has aborted leaves its mount over the files.
		if at := d.options.Mountpoint; IsMounted(at) && IsDead(at) {
			d.warning(Unmount(at, true))
		}
	}
	if d.listener != nil {
		d.listener.Close()
	}
	d.guard.Close()
	if d.watchdog != nil {
		d.watchdog.stop()
	}
	if d.lock != nil {
		_ = d.lock.Truncate(0)
		d.lock.Close()
	}
}

// Status implements workspace.Daemon.
func (d *Daemon) Status(status *workspace.Status) {
	// `dshfs unmount` asks for the status first, and a running `touch` would keep the mount busy.
	d.announcing.Wait()
	status.PID = os.Getpid()
	status.Since = d.since
	status.AllowOther = d.options.AllowOther
	status.Outside, status.Unwatched = d.watcher.report()
	d.warningsMu.Lock()
	defer d.warningsMu.Unlock()
	status.Warnings = slices.Clone(d.warnings)
}

// warning logs err and keeps it for Status, unless it is nil or repeats a recent one.
func (d *Daemon) warning(err error) {
	if err == nil {
		return
	}
	d.warningsMu.Lock()
	defer d.warningsMu.Unlock()
	if !slices.Contains(d.warnings, err.Error()) {
		d.options.Log.Print(err)
		d.warnings = append(d.warnings[max(0, len(d.warnings)+1-maxWarnings):], err.Error())
	}
}

// warningWriter turns go-fuse's log lines into warnings.
type warningWriter struct{ d *Daemon }

func (w warningWriter) Write(line []byte) (int, error) {
	w.d.warning(errors.New(string(line)))
	return len(line), nil
}

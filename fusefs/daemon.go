//go:build linux

package fusefs

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

const (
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
	// tunnels maps each one's id to its *tunnel, and proofs has those that wait to be redeemed.
	tunnels, proofs sync.Map
	// announcing is the commands that Announce has started.
	announcing sync.WaitGroup

	warningsMu sync.Mutex
	warnings   []string
}

// Mount returns once the workspace is being served.
func Mount(options Options) (_ *Daemon, err error) {
	if err := CheckFUSE(options.AllowOther); err != nil {
		return nil, err
	}
	if err := checkProc(); err != nil {
		return nil, err
	}
	d := &Daemon{options: options, since: time.Now()}
	g, err := guard.Open(options.Dir, guard.Options{Strict: options.Strict, Merge: options.Merge, Mountpoint: options.Mountpoint, Warn: d.warning})
	if err != nil {
		return nil, err
	}
	d.filesystem = &filesystem{
		RawFileSystem: fuse.NewDefaultRawFileSystem(), guard: g, root: g.Root, warn: d.warning,
		chores:    make(chan func(), maxChores),
		forOthers: options.AllowOther && os.Geteuid() == 0,
		handles:   map[uint64]*handle{}, saving: map[*node]*openSave{}, locks: map[*heldLock]bool{},
	}
	for _, step := range []func() error{d.claim, g.Resume, d.startKeeper, d.listen, d.buildTree, d.startWatchdog, d.serve, d.redirectStderr} {
		if err := step(); err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// claim makes this the workspace's only daemon. The watchdog of one that has
// died holds the lock while it cleans up.
func (d *Daemon) claim() error {
	lock, err := d.root.Open(history.Dir+"/"+workspace.DaemonFile, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(3 * time.Second); unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			lock.Close()
			return fmt.Errorf("%s is already mounted by another daemon: run `dshfs unmount` where it was mounted", d.options.Dir)
		}
	}
	d.lock = lock
	address, _ := json.Marshal(workspace.Address{Mountpoint: []byte(d.options.Mountpoint)})
	if _, err := lock.WriteAt(address, 0); err != nil {
		return err
	}
	return lock.Truncate(int64(len(address)))
}

func (d *Daemon) listen() error {
	dir, err := identity.RuntimeDir()
	if err != nil {
		return err
	}
	socket := filepath.Join(dir, rand.Text()+".sock")
	if d.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socket}); err != nil {
		return err
	}
	d.rootAttributes = map[string]string{workspace.SocketAttribute: socket, workspace.SourceAttribute: d.options.Dir}
	return os.Chmod(socket, 0o600)
}

func (d *Daemon) buildTree() error {
	var st syscall.Stat_t
	if err := d.root.Lstat(".", &st); err != nil {
		return err
	}
	d.tree, d.watcher = newTree(&st), newWatcher(d.filesystem)
	d.tree.watches = d.watcher
	d.watcher.add(d.tree.root)
	return nil
}

func (d *Daemon) serve() error {
	d.keeper.Serve(d)
	if err := d.connect(); err != nil {
		return fmt.Errorf("cannot mount at %s: %w: `dshfs doctor` checks what is needed", d.options.Mountpoint, err)
	}
	for range max(2, runtime.NumCPU()/2) {
		go d.doChores()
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
		d.mapsDirect = server.KernelSettings().Flags64()&fuse.CAP_DIRECT_IO_ALLOW_MMAP != 0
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

// accept serves the control socket, to its owner alone.
func (d *Daemon) accept() {
	for {
		conn, err := d.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			d.warning(err)
			time.Sleep(100 * time.Millisecond) // out of descriptors
			continue
		}
		go func() {
			defer conn.Close()
			var uid, pid int
			raw, err := conn.SyscallConn()
			if err == nil && raw.Control(func(fd uintptr) { uid, pid, err = peerOf(int(fd)) }) == nil && err == nil && uid == os.Geteuid() {
				workspace.Serve(conn, pid, d.guard, d)
			}
		}()
	}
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
		// Both for good. A notice that waited for an unanswered request would keep the process from ending.
		d.notices.Lock()
		d.moves.Lock()
		// A save that has not been closed is left to recovery, which keeps it as a conflict.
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
		d.watchdog.dismiss()
	}
	if d.lock != nil {
		_ = d.lock.Truncate(0)
		d.lock.Close()
	}
}

// Status implements workspace.Daemon.
func (d *Daemon) Status(status *workspace.Status) {
	d.announcing.Wait() // an unmount asks first, and they would keep the mount busy
	status.PID, status.Since, status.AllowOther = os.Getpid(), d.since, d.options.AllowOther
	status.Outside, status.Unwatched = d.watcher.report()
	d.warningsMu.Lock()
	defer d.warningsMu.Unlock()
	status.Warnings = slices.Clone(d.warnings)
}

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

type warningWriter struct{ d *Daemon }

func (w warningWriter) Write(line []byte) (int, error) {
	w.d.warning(errors.New(string(line)))
	return len(line), nil
}

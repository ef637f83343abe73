package publish

import (
	"errors"
	"io/fs"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	// RenameIsAtomic is false because ReplaceFileW moves the old file away first.
	RenameIsAtomic = false
	// Tick is the longest that the clock behind file times stands still, in nanoseconds.
	Tick = 16e6
	// timeResolution is the least by which two file times can differ, in nanoseconds.
	timeResolution = 100
	// sharingTimeout is how long a reader or virus scanner gets to close a file that is to be moved.
	sharingTimeout = 250 * time.Millisecond
)

var replaceFileW = windows.NewLazySystemDLL("kernel32.dll").NewProc("ReplaceFileW")

func replaceFile(from, to *uint16) error {
	done, _, err := replaceFileW.Call(uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(from)), 0, 0, 0, 0)
	if done == 0 {
		return err
	}
	return nil
}

// moveFile fails if the new name is taken, as a hard link would. Unlike a link, it works on every disk.
func moveFile(from, to *uint16) error {
	return windows.MoveFileEx(from, to, windows.MOVEFILE_WRITE_THROUGH)
}

func (p *Pending) link(target string) error {
	p.file.Close()
	return p.move(target, moveFile)
}

// rename uses ReplaceFileW, which keeps the file's creation time, attributes and other streams.
func (p *Pending) rename(target string) error {
	p.file.Close() // ReplaceFileW needs exclusive access to the staged file
	p.old.Close()
	err := p.move(target, replaceFile)
	if err == nil {
		return nil
	}
	// The target may have vanished, or ReplaceFileW may have failed after removing it.
	if there, statErr := p.root.Stat(target); statErr == nil && !there.Exists() {
		return p.move(target, moveFile)
	}
	// Open both again, since Replace may go on to copy. If either cannot be opened, that copy fails before it has
	// changed anything.
	p.file, _ = p.root.Open(p.name, os.O_RDONLY, 0)
	p.old, _ = p.root.Open(target, os.O_WRONLY, 0)
	return err
}

// move moves the staged file to target with call. It retries while another program has either file open.
func (p *Pending) move(target string, call func(from, to *uint16) error) error {
	from, fromErr := p.root.nativeName(p.name)
	to, err := p.root.nativeName(target)
	if err = errors.Join(fromErr, err); err != nil {
		return err
	}
	for deadline := time.Now().Add(sharingTimeout); ; time.Sleep(5 * time.Millisecond) {
		if err := call(from, to); !isHeld(err) || time.Now().After(deadline) {
			return err
		}
	}
}

// isHeld reports whether err means that another program has the file open.
func isHeld(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_UNABLE_TO_REMOVE_REPLACED)
}

func cannotRename(err error) bool { return errors.Is(err, fs.ErrPermission) || isHeld(err) }

// SyncName does nothing: Windows has no documented way to sync a folder.
func (r *Root) SyncName(string) error { return nil }

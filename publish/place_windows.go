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
	// Tick is the longest that the clock of file times stands still, in nanoseconds.
	Tick, timeGrain = 16e6, 100
	// readerPatience is how long a reader or virus scanner gets to close a file that is to be moved.
	readerPatience = 250 * time.Millisecond
)

var replaceFileW = windows.NewLazySystemDLL("kernel32.dll").NewProc("ReplaceFileW")

func replaceFile(from, to *uint16) error {
	if done, _, err := replaceFileW.Call(uintptr(unsafe.Pointer(to)), uintptr(unsafe.Pointer(from)), 0, 0, 0, 0); done == 0 {
		return err
	}
	return nil
}

// moveFile replaces nothing, like a hard link, and also works on disks that have none.
func moveFile(from, to *uint16) error {
	return windows.MoveFileEx(from, to, windows.MOVEFILE_WRITE_THROUGH)
}

func (p *Pending) link(target string) error {
	p.file.Close()
	return p.move(target, moveFile)
}

// rename uses ReplaceFileW, which keeps the file's creation time, attributes and other streams.
func (p *Pending) rename(target string) error {
	p.file.Close() // it opens the staged file for itself alone
	p.old.Close()
	err := p.move(target, replaceFile)
	if err == nil {
		return nil
	}
	// The target may have vanished, or ReplaceFileW may have failed after removing it.
	if there, statErr := p.root.Stat(target); statErr == nil && !there.Exists() {
		return p.move(target, moveFile)
	}
	// If either cannot be opened again, copying fails before it has changed anything.
	p.file, _ = p.root.Open(p.name, os.O_RDONLY, 0)
	p.old, _ = p.root.Open(target, os.O_WRONLY, 0)
	return err
}

func (p *Pending) move(target string, call func(from, to *uint16) error) error {
	from, fromErr := p.root.nativeName(p.name)
	to, err := p.root.nativeName(target)
	if err = errors.Join(fromErr, err); err != nil {
		return err
	}
	for deadline := time.Now().Add(readerPatience); ; time.Sleep(5 * time.Millisecond) {
		if err := call(from, to); !isHeld(err) || time.Now().After(deadline) {
			return err
		}
	}
}

func isHeld(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_UNABLE_TO_REMOVE_REPLACED)
}

func cannotRename(err error) bool { return errors.Is(err, fs.ErrPermission) || isHeld(err) }

// SyncName does nothing: Windows has no documented way to sync a folder.
func (r *Root) SyncName(string) error { return nil }

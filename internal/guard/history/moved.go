package history

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// If a file is removed or replaced and the guard has not read it, its inode is moved into history. That is quick
// whatever its size, and needs no free space. It is packed later, in the background.

const movedDir = "history/moved"

// movedFile is a file that has been moved into history, and is not packed yet.
type movedFile struct {
	key Hash
	// size is the disk space that it takes.
	size int64
	stat identity.Stat
}

func movedName(key Hash) string { return path.Join(movedDir, hex.EncodeToString(key[:])) }

// Move keeps a file that is about to be removed or replaced. link must make a hard link to it under the given name,
// which is relative to the state folder. Call undo if the removal or replacement then fails.
func (s *Store) Move(state State, link func(name string) error) (undo func(), err error) {
	name := movedName(state.key())
	err = link(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.state.MkdirAll(movedDir, 0o700)
		if err == nil {
			err = link(name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return func() {}, nil // this content is here already
	} else if err != nil {
		return nil, err
	}
	// Someone who removes a large file from a full disk needs the space at once, so the file is not kept.
	if size := s.state.Allocated(name); size > s.roomOnDisk(size) {
		return nil, errors.Join(syscall.ENOSPC, s.state.Remove(name))
	}
	s.noteGrowth(0)
	return func() { _ = s.state.Remove(name) }, nil
}

// Copy keeps a file that cannot be moved, because it is on another disk, or has another hard link through which it
// could still be changed.
func (s *Store) Copy(state State, file *os.File) error {
	// No record names this content until the caller has appended one, so a trim would drop it as unreferenced. Wait
	// for any trim that is running, and put off the next until a moment after the copy.
	s.maintenance.running.Lock()
	s.maintenance.copying.Add(1)
	s.maintenance.running.Unlock()
	defer time.AfterFunc(maintenanceDelay, func() { s.maintenance.copying.Add(-1) })
	defer s.noteGrowth(0)
	return s.packFile(state.key(), file, state.Version.Size)
}

// PackMoved packs the moved files now. One that the disk has no room for stays as it is.
func (s *Store) PackMoved() (err error) {
	s.maintenance.packing.Lock()
	defer s.maintenance.packing.Unlock()
	for _, file := range s.movedFiles() {
		failure := s.packMoved(file)
		if !IsDiskFull(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// IsDiskFull reports whether err means that the disk or the quota is full.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func (s *Store) movedFiles() (files []movedFile) {
	entries, _ := s.state.ReadDir(movedDir) // the folder is missing until the first Move
	for _, entry := range entries {
		var file movedFile
		if err := file.key.UnmarshalText([]byte(entry.Name())); err != nil {
			continue
		}
		name := movedName(file.key)
		file.stat, _ = s.state.Stat(name)
		if file.stat.Exists() {
			file.size = s.state.Allocated(name)
			files = append(files, file)
		}
	}
	return files
}

// justMoved reports whether the file was moved so recently that its record may not have been appended yet.
func (f movedFile) justMoved() bool { return time.Since(time.Unix(0, f.stat.CtimeNs)) < time.Minute }

func (s *Store) openMoved(key Hash) (*os.File, error) {
	name := movedName(key)
	file, err := s.state.Open(name, os.O_RDONLY, 0)
	if !errors.Is(err, fs.ErrPermission) {
		return file, err
	}
	// A file of mode 000 can be removed, and so end up here. Its mode is in its record, so we may change it, unless
	// the file has another name.
	if stat, _ := s.state.Stat(name); stat.Links != 1 || !stat.Mode.IsRegular() {
		return nil, err
	}
	if chmodErr := os.Chmod(s.state.Path(name), 0o600); chmodErr != nil {
		return nil, err
	}
	return s.state.Open(name, os.O_RDONLY, 0)
}

func readPart(file *os.File, n int, buffer []byte) ([]byte, error) {
	size, err := file.ReadAt(buffer, int64(n)*partSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:size], err
}

func (s *Store) movedPart(key Hash, n int) ([]byte, bool) {
	file, err := s.openMoved(key)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	stat, err := publish.Stat(file)
	if err != nil || n < 0 || int64(n) > stat.Size/partSize {
		return nil, false
	}
	part, err := readPart(file, n, make([]byte, min(partSize, stat.Size-int64(n)*partSize)))
	return part, err == nil
}

// zeroFrame is a compressed part that is all zeros. It spares reading the holes of a sparse file.
var zeroFrame = sync.OnceValue(func() []byte { return encoder().EncodeAll(make([]byte, partSize), nil) })

func (s *Store) packMoved(moved movedFile) error {
	file, err := s.openMoved(moved.key)
	if err != nil {
		return ignoreMissing(err) // another process has packed it
	}
	defer file.Close()
	if err := s.packFile(moved.key, file, moved.size); err != nil {
		return err
	}
	return ignoreMissing(s.state.Remove(movedName(moved.key)))
}

// packFile stores a file in parts. It stores part 0 last, so that content whose part 0 is in a pack is known to be
// complete. maxBytes is the most that the parts may take, and it fails if that is over half of the free space.
func (s *Store) packFile(key Hash, file *os.File, maxBytes int64) error {
	stat, err := publish.Stat(file)
	if err != nil {
		return err
	}
	if free, total := s.space(); total > 0 && maxBytes > free/2 {
		return fmt.Errorf("history: %w", syscall.ENOSPC)
	}
	buffer := make([]byte, min(stat.Size, partSize))
	for n := int(max(stat.Size-1, 0) / partSize); n >= 0; n-- {
		var frame []byte
		if end := int64(n+1) * partSize; end <= stat.Size && publish.IsHole(file, end-partSize, end) {
			frame = zeroFrame()
		} else {
			part, err := readPart(file, n, buffer)
			if err != nil {
				return fmt.Errorf("history: %w", err)
			}
			frame = encoder().EncodeAll(part, nil)
		}
		if err := s.packFrame(partKey(key, n).short(), frame); err != nil {
			return err
		}
		s.maintenance.grown.Add(int64(len(frame)))
	}
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

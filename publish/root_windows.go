package publish

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/dshfs/dshfs/identity"
)

const noAccessTime = 0 // there is no such flag

// handle is what a Root holds of its folder.
type handle struct{ dir *os.Root }

// OpenRoot opens the folder dir.
func OpenRoot(dir string) (*Root, error) {
	opened, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Root{handle: handle{opened}}, nil
}

// Sub opens a folder below r.
func (r *Root) Sub(dir string) (*Root, error) {
	if err := r.checkFolder(dir); err != nil {
		return nil, err
	}
	return OpenRoot(r.Path(dir))
}

// Close releases the folder.
func (r *Root) Close() error { return r.dir.Close() }

// Path returns a name for rel that ordinary calls accept. Unlike the other methods, such calls follow symlinks.
func (r *Root) Path(rel string) string { return filepath.Join(r.dir.Name(), rel) }

// checkFolder fails unless dir and all above it are real folders, not links or junctions.
func (r *Root) checkFolder(dir string) error {
	if dir == "." {
		return nil
	}
	info, err := r.lstat(dir)
	if err == nil && !info.IsDir() {
		err = &fs.PathError{Op: "open", Path: dir, Err: syscall.ENOTDIR}
	}
	return err
}

// checkPath fails unless rel is below r, and is reached through real folders.
func (r *Root) checkPath(rel string) error {
	if !filepath.IsLocal(rel) {
		return &fs.PathError{Op: "open", Path: rel, Err: windows.ERROR_INVALID_NAME}
	}
	return r.checkFolder(path.Dir(filepath.ToSlash(rel)))
}

func (r *Root) lstat(rel string) (fs.FileInfo, error) {
	if err := r.checkPath(rel); err != nil {
		return nil, err
	}
	return os.Lstat(r.Path(rel))
}

// nativeName is Path in UTF-16, for the Windows calls that os.Root does not wrap.
func (r *Root) nativeName(rel string) (*uint16, error) {
	if err := r.checkPath(rel); err != nil {
		return nil, err
	}
	return windows.UTF16PtrFromString(r.Path(rel))
}

// Open is os.OpenFile, but the file can be renamed or removed while it is open.
func (r *Root) Open(rel string, flags int, perm fs.FileMode) (*os.File, error) {
	if err := r.checkPath(rel); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(r.Path(rel)); err == nil && info.Mode().Type() == fs.ModeSymlink {
		return nil, &fs.PathError{Op: "open", Path: rel, Err: syscall.ELOOP}
	}
	return r.dir.OpenFile(rel, flags, perm.Perm())
}

// Stat describes rel without following a symlink. A missing file is the zero Stat.
func (r *Root) Stat(rel string) (stat identity.Stat, err error) {
	err = r.checkPath(rel)
	if err == nil {
		stat, err = identity.Lstat(r.Path(rel))
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return stat, err
}

// BirthTime returns when rel was created, in Unix nanoseconds, or 0 if the disk does not say.
func (r *Root) BirthTime(rel string) int64 {
	info, err := r.lstat(rel)
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds()
}

// ReadFile returns the content of rel, or ErrTooLarge if it is over limit bytes.
func (r *Root) ReadFile(rel string, limit int64) ([]byte, error) {
	file, err := r.Open(rel, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file, limit)
}

// ReadAll returns the content of an open file, or ErrTooLarge if it is over limit bytes.
func ReadAll(file *os.File, limit int64) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > limit {
		return nil, ErrTooLarge
	}
	data := make([]byte, info.Size())
	n, err := file.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil // it has just shrunk
	}
	return data[:n], err
}

// Readlink returns the target of the symlink rel.
func (r *Root) Readlink(rel string) ([]byte, error) {
	if err := r.checkPath(rel); err != nil {
		return nil, err
	}
	target, err := r.dir.Readlink(rel)
	return []byte(target), err
}

// ReadDir lists the folder rel.
func (r *Root) ReadDir(rel string) ([]fs.DirEntry, error) {
	if err := r.checkFolder(rel); err != nil {
		return nil, err
	}
	return os.ReadDir(r.Path(rel))
}

// MkdirAll creates the folder rel and those above it. If perm gives no rights to the group or to others, the new
// folders are private to this user. Otherwise they inherit their access lists.
func (r *Root) MkdirAll(rel string, perm fs.FileMode) error {
	if _, err := r.lstat(rel); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if rel == "." {
		return syscall.ENOENT
	}
	if err := r.MkdirAll(path.Dir(rel), perm); err != nil {
		return err
	}
	attributes := windows.SecurityAttributes{Length: uint32(unsafe.Sizeof(windows.SecurityAttributes{}))}
	name, err := r.nativeName(rel)
	if err == nil && perm&0o077 == 0 {
		attributes.SecurityDescriptor, err = privateToUser()
	}
	if err == nil {
		err = windows.CreateDirectory(name, &attributes)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Remove unlinks the file rel.
func (r *Root) Remove(rel string) error {
	info, err := r.lstat(rel)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return syscall.EISDIR
	}
	return os.Remove(r.Path(rel))
}

// Rename moves from over to.
func (r *Root) Rename(from, to string) error {
	if err := errors.Join(r.checkPath(from), r.checkPath(to)); err != nil {
		return err
	}
	return r.dir.Rename(from, to)
}

// Link gives a file another name.
func (r *Root) Link(from, to string) error { return r.dir.Link(from, to) }

// SetMtime sets the modification time of rel, and leaves the access time.
func (r *Root) SetMtime(rel string, ns int64) error {
	if err := r.checkPath(rel); err != nil {
		return err
	}
	return r.dir.Chtimes(rel, time.Time{}, time.Unix(0, ns))
}

// Restat is Stat.
func (r *Root) Restat(rel string, _ identity.Version) (identity.Stat, error) { return r.Stat(rel) }

func (*Root) openUnnamed(string, fs.FileMode) (*os.File, error) { return nil, errors.ErrUnsupported }

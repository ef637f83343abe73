//go:build linux

package scenarios

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/internal/mounttest"
)

// subject makes random file operations in one folder. Two with one seed make the same ones.
type subject struct {
	*rand.Rand
	dir string
	fds [4]int
}

func (s *subject) path() string {
	names := []string{"a", "b", "c", "d", "d/a", "d/b", "e", "e/a", "d/e", "d/e/a"}
	return s.dir + "/" + names[s.IntN(len(names))]
}

func (s *subject) pick(values ...int) int { return values[s.IntN(len(values))] }
func (s *subject) fd() int                { return s.fds[s.IntN(len(s.fds))] }
func (s *subject) offset() int64          { return int64(s.pick(0, 0, 1, 100, 4095, 4096, 20_000)) }

func (s *subject) data() []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%d\n", s.IntN(1000)), s.pick(1, 10, 3000))
}

func describe(st *unix.Stat_t) string {
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		st.Size = 0
	}
	return fmt.Sprintf("mode %o, %d links, %d bytes, owner %d", st.Mode, st.Nlink, st.Size, st.Uid)
}

func digest(data []byte) string { return fmt.Sprintf("%d bytes, %.4x", len(data), sha256.Sum256(data)) }

var operations = map[string]func(s *subject) (any, error){
	"open": func(s *subject) (any, error) {
		slot := &s.fds[s.IntN(len(s.fds))]
		unix.Close(*slot)
		flags := s.pick(unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_RDWR) |
			s.pick(0, unix.O_CREAT, unix.O_TRUNC, unix.O_CREAT|unix.O_TRUNC, unix.O_CREAT|unix.O_EXCL, unix.O_CREAT|unix.O_APPEND)
		var err error
		*slot, err = unix.Open(s.path(), flags|unix.O_CLOEXEC, 0o666)
		return flags, err
	},
	"save": func(s *subject) (any, error) { return nil, errors.Unwrap(os.WriteFile(s.path(), s.data(), 0o644)) },
	"load": func(s *subject) (any, error) {
		data, err := os.ReadFile(s.path())
		return digest(data), errors.Unwrap(err)
	},
	"write":  func(s *subject) (any, error) { return unix.Write(s.fd(), s.data()) },
	"pwrite": func(s *subject) (any, error) { return unix.Pwrite(s.fd(), s.data(), s.offset()) },
	"pread": func(s *subject) (any, error) {
		buffer := make([]byte, 30_000)
		n, err := unix.Pread(s.fd(), buffer, s.offset())
		return digest(buffer[:max(n, 0)]), err
	},
	"mmap": func(s *subject) (any, error) {
		var st unix.Stat_t
		fd, value := s.fd(), byte(s.IntN(256))
		if unix.Fstat(fd, &st) != nil || st.Size == 0 || st.Mode&unix.S_IFMT != unix.S_IFREG {
			return nil, nil
		}
		mapping, err := unix.Mmap(fd, 0, int(st.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			return nil, err
		}
		mapping[len(mapping)/2] = value
		seen := digest(mapping)
		return seen, unix.Munmap(mapping)
	},
	"copy": func(s *subject) (any, error) {
		from, to, source, target := s.offset(), s.offset(), s.fd(), s.fd()
		return unix.CopyFileRange(source, &from, target, &to, 50, 0)
	},
	"fallocate": func(s *subject) (any, error) {
		mode := s.pick(0, unix.FALLOC_FL_KEEP_SIZE, unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE, unix.FALLOC_FL_ZERO_RANGE)
		return mode, unix.Fallocate(s.fd(), uint32(mode), s.offset(), 5000)
	},
	"ftruncate": func(s *subject) (any, error) { return nil, unix.Ftruncate(s.fd(), s.offset()) },
	"truncate":  func(s *subject) (any, error) { return nil, unix.Truncate(s.path(), s.offset()) },
	"fsync":     func(s *subject) (any, error) { return nil, unix.Fsync(s.fd()) },
	"flock": func(s *subject) (any, error) {
		return nil, lockFile(s.fd(), s.pick(unix.LOCK_SH, unix.LOCK_EX, unix.LOCK_UN))
	},
	"fstat": func(s *subject) (any, error) {
		var st unix.Stat_t
		err := unix.Fstat(s.fd(), &st)
		return describe(&st), err
	},
	"stat": func(s *subject) (any, error) {
		var st unix.Stat_t
		err := unix.Lstat(s.path(), &st)
		return describe(&st), err
	},
	"chmod":   func(s *subject) (any, error) { return nil, unix.Chmod(s.path(), uint32(s.pick(0o700, 0o755, 0o1777))) },
	"fchmod":  func(s *subject) (any, error) { return nil, unix.Fchmod(s.fd(), uint32(s.pick(0o700, 0o751))) },
	"unlink":  func(s *subject) (any, error) { return nil, unix.Unlink(s.path()) },
	"mkdir":   func(s *subject) (any, error) { return nil, unix.Mkdir(s.path(), 0o777) },
	"rmdir":   func(s *subject) (any, error) { return nil, unix.Rmdir(s.path()) },
	"link":    func(s *subject) (any, error) { return nil, unix.Link(s.path(), s.path()) },
	"symlink": func(s *subject) (any, error) { return nil, unix.Symlink(filepath.Base(s.path()), s.path()) },
	"rename": func(s *subject) (any, error) {
		flags := s.pick(0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)
		return flags, unix.Renameat2(unix.AT_FDCWD, s.path(), unix.AT_FDCWD, s.path(), uint(flags))
	},
	"setxattr": func(s *subject) (any, error) {
		return nil, unix.Setxattr(s.path(), "user.x", s.data()[:2], s.pick(0, unix.XATTR_CREATE, unix.XATTR_REPLACE))
	},
	"getxattr": func(s *subject) (any, error) {
		value := make([]byte, s.pick(0, 1, 8))
		n, err := unix.Getxattr(s.path(), "user.x", value)
		return fmt.Sprintf("%d %q", n, value), err
	},
	"removexattr": func(s *subject) (any, error) { return nil, unix.Removexattr(s.path(), "user.x") },
}

// lockFile leaves out folders, whose flocks the kernel keeps to itself, and releases at once:
// a lock that is left to close goes a moment later on a mount.
func lockFile(fd, how int) error {
	defer unix.Flock(fd, unix.LOCK_UN) //nolint:errcheck // the first call reports
	return unix.Flock(fd, how|unix.LOCK_NB)
}

func (s *subject) step(names []string) string {
	name := names[s.IntN(len(names))]
	result, err := operations[name](s)
	return fmt.Sprint(name, ": ", result, ", ", err)
}

func (s *subject) close() {
	for _, fd := range s.fds {
		unix.Close(fd)
	}
}

func listing(dir string) string {
	var out strings.Builder
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var st unix.Stat_t
		_ = unix.Lstat(path, &st)
		content, _ := os.ReadFile(path)
		fmt.Fprintln(&out, path[len(dir):], describe(&st), digest(content))
		return nil
	})
	return out.String()
}

func TestSameResultsAsTheDisk(t *testing.T) {
	seeds := 40
	if text := os.Getenv("DSHFS_SEEDS"); text != "" {
		_, _ = fmt.Sscan(text, &seeds)
	}
	names := []string{"open", "open", "open", "save", "load", "write"}
	for name := range operations {
		names = append(names, name)
	}
	slices.Sort(names)
	plain, w := mounttest.Folder(t, nil), mounted(t, files{".gitignore": "ignored*/\n"})
	want := map[string]string{}
	for seed := range uint64(seeds) {
		name := fmt.Sprint([]string{"guarded", "guarded", "guarded", "ignored"}[seed%4], seed)
		var pair [2]*subject
		for i, dir := range []string{plain.Path(name), w.Path(name)} {
			check(t, os.Mkdir(dir, 0o755))
			pair[i] = &subject{rand.New(rand.NewPCG(seed, 8)), dir, [4]int{-1, -1, -1, -1}}
		}
		var done []string
		for range 400 {
			onDisk, onMount := pair[0].step(names), pair[1].step(names)
			if done = append(done, onDisk); onDisk != onMount {
				t.Errorf("seed %d, step %d: the mount gave %s, after\n%s", seed, len(done), onMount, strings.Join(done[max(0, len(done)-6):], "\n"))
				t.Log(w.Must("dshfs why; dshfs log -n 4"))
				break
			}
		}
		pair[0].close()
		pair[1].close()
		if want[name] = listing(pair[0].dir); !t.Failed() {
			equal(t, listing(pair[1].dir), want[name])
		}
	}
	w.Unmount()
	for name := range want {
		if !t.Failed() {
			equal(t, listing(w.Path(name)), want[name])
		}
	}
}

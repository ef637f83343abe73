//go:build linux

package scenarios

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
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

	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/publish"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

const nobody = 65534

// subject makes random file operations in one folder. Two with one seed make the same ones.
type subject struct {
	*rand.Rand
	dir string
	fds [4]int
	// used is the names and descriptors of the current step.
	used []string
}

func (s *subject) path() string {
	names := []string{"a", "b", "c", "d", "d/a", "d/b", "e", "e/a", "d/e", "d/e/a"}
	name := names[s.IntN(len(names))]
	s.used = append(s.used, name)
	return s.dir + "/" + name
}

func (s *subject) pick(values ...int) int { return values[s.IntN(len(values))] }
func (s *subject) offset() int64          { return int64(s.pick(0, 0, 1, 100, 4095, 4096, 20_000)) }

func (s *subject) fd() int { return *s.slot() }

func (s *subject) slot() *int {
	i := s.IntN(len(s.fds))
	s.used = append(s.used, fmt.Sprint("#", i))
	return &s.fds[i]
}

func (s *subject) data() []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%d\n", s.IntN(1000)), s.pick(1, 10, 3000))
}

func (s *subject) fdPath() string { return publish.FDPath(s.fd()) }

// mode picks one for a file. On a user's own mount an unreadable folder can
// still be opened, so there folders stay readable.
func (s *subject) mode(path string) int {
	mode := s.pick(0o700, 0o755, 0o755, 0o1777, 0o6775, 0o2770, 0o555, 0o444, 0o300, 0)
	if info, err := os.Stat(path); err == nil && info.IsDir() && os.Getenv(ownMountVariable) != "" {
		mode |= 0o500
	}
	return mode
}

// open puts a file in the place of one of the open ones.
func (s *subject) open(path string, flags int) (any, error) {
	flags |= s.pick(unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_RDWR)
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, uint32(s.pick(0o666, 0o666, s.mode(""))))
	slot := s.slot()
	unix.Close(*slot)
	*slot = fd
	return fmt.Sprintf("%#o", flags), err
}

func (s *subject) accessListName() string {
	return "system.posix_acl_" + []string{"access", "default"}[s.IntN(2)]
}

// accessList returns the attribute for a list like this mode, which also lets one more user read and write.
func accessList(mode int) []byte {
	type entry struct {
		Tag, Permissions uint16
		ID               int32
	}
	const owner, user, group, mask, other = 1, 2, 4, 16, 32
	bits := func(shift int) uint16 { return uint16(mode >> shift & 7) }
	list, _ := binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian,
		[]entry{{owner, bits(6), -1}, {user, 6, 1234}, {group, bits(3), -1}, {mask, bits(3) | 6, -1}, {other, bits(0), -1}})
	return list
}

func isRegular(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG
}

func describe(st *unix.Stat_t) string {
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		st.Size = 0
	}
	return fmt.Sprintf("mode %o, %d links, %d bytes, owner %d:%d", st.Mode, st.Nlink, st.Size, st.Uid, st.Gid)
}

func digest(data []byte) string { return fmt.Sprintf("%d bytes, %.4x", len(data), sha256.Sum256(data)) }

var operations = map[string]func(s *subject) (any, error){
	"open": func(s *subject) (any, error) {
		return s.open(s.path(), s.pick(0, unix.O_CREAT, unix.O_TRUNC, unix.O_CREAT|unix.O_TRUNC, unix.O_CREAT|unix.O_EXCL, unix.O_CREAT|unix.O_APPEND)|
			s.pick(0, 0, 0, 0, unix.O_NOFOLLOW, unix.O_DSYNC))
	},
	"open a nameless file": func(s *subject) (any, error) {
		return s.open(filepath.Dir(s.path()), unix.O_TMPFILE|s.pick(0, 0, unix.O_EXCL))
	},
	"open again":         func(s *subject) (any, error) { return s.open(s.fdPath(), s.pick(0, 0, unix.O_TRUNC, unix.O_APPEND)) },
	"open only the path": func(s *subject) (any, error) { return s.open(s.path(), unix.O_PATH) },
	"link an open file": func(s *subject) (any, error) {
		return nil, unix.Linkat(unix.AT_FDCWD, s.fdPath(), unix.AT_FDCWD, s.path(), unix.AT_SYMLINK_FOLLOW)
	},
	"switch appending": func(s *subject) (any, error) {
		return unix.FcntlInt(uintptr(s.fd()), unix.F_SETFL, s.pick(0, unix.O_APPEND))
	},
	"seek": func(s *subject) (any, error) {
		fd, offset, whence := s.fd(), s.offset(), s.pick(unix.SEEK_SET, unix.SEEK_CUR, unix.SEEK_END)
		if !isRegular(fd) {
			return nil, nil
		}
		return unix.Seek(fd, offset, whence)
	},
	// Where the disk reports a hole depends on its cache, but a hole must read as zeros.
	"seek a hole": func(s *subject) (any, error) {
		fd, offset := s.fd(), s.offset()
		if !isRegular(fd) {
			return nil, nil
		}
		defer unix.Seek(fd, 0, unix.SEEK_SET) //nolint:errcheck // the first call reports
		hole, err := unix.Seek(fd, offset, unix.SEEK_HOLE)
		data, noData := unix.Seek(fd, hole, unix.SEEK_DATA)
		if noData != nil {
			data = hole + 100_000
		}
		inside := make([]byte, data-hole)
		_, _ = unix.Pread(fd, inside, hole)
		return len(bytes.Trim(inside, "\x00")), err
	},
	"sendfile": func(s *subject) (any, error) {
		var from, to unix.Stat_t
		source, target, offset := s.fd(), s.fd(), s.offset()
		if unix.Fstat(source, &from) == nil && unix.Fstat(target, &to) == nil && from.Ino == to.Ino {
			return nil, nil // ranges that overlap have no defined result
		}
		return unix.Sendfile(target, source, &offset, 50)
	},
	"list": func(s *subject) (any, error) {
		entries, err := os.ReadDir(filepath.Dir(s.path()))
		return fmt.Sprint(entries), errors.Unwrap(err)
	},
	"list an open folder": func(s *subject) (any, error) {
		fd, buffer := s.fd(), make([]byte, 4096)
		_, _ = unix.Seek(fd, 0, unix.SEEK_SET)
		n, err := unix.Getdents(fd, buffer)
		_, _, names := unix.ParseDirent(buffer[:max(n, 0)], -1, nil)
		return slices.Sorted(slices.Values(names)), err
	},
	"readlink": func(s *subject) (any, error) {
		target, err := os.Readlink(s.path())
		return target, errors.Unwrap(err)
	},
	"access": func(s *subject) (any, error) {
		return nil, unix.Access(s.path(), uint32(s.pick(unix.R_OK, unix.W_OK, unix.X_OK)))
	},
	"chown": func(s *subject) (any, error) {
		return nil, unix.Lchown(s.path(), s.pick(-1, 0, nobody), s.pick(0, nobody))
	},
	"set times": func(s *subject) (any, error) {
		var st unix.Stat_t
		path, at := s.path(), unix.NsecToTimespec(s.Int64N(2e18)-5e17)
		err := unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, at}, unix.AT_SYMLINK_NOFOLLOW)
		_ = unix.Lstat(path, &st)
		return st.Mtim == at, err
	},
	"same file": func(s *subject) (any, error) {
		var named, opened unix.Stat_t
		err := cmp.Or(unix.Stat(s.path(), &named), unix.Fstat(s.fd(), &opened))
		return err == nil && named.Ino == opened.Ino, err
	},
	"lock a range": func(s *subject) (any, error) {
		one, other := s.fd(), s.fd()
		lock := unix.Flock_t{Type: int16(s.pick(unix.F_RDLCK, unix.F_WRLCK)), Start: s.offset(), Len: 100}
		probe := unix.Flock_t{Type: int16(s.pick(unix.F_RDLCK, unix.F_WRLCK)), Start: s.offset(), Len: 100}
		defer unix.FcntlFlock(uintptr(one), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK}) //nolint:errcheck // the first call reports
		err := cmp.Or(unix.FcntlFlock(uintptr(one), unix.F_OFD_SETLK, &lock), unix.FcntlFlock(uintptr(other), unix.F_OFD_GETLK, &probe))
		return [3]int64{int64(probe.Type), probe.Start, probe.Len}, err
	},
	"set an access list": func(s *subject) (any, error) {
		path := s.path()
		err := unix.Setxattr(path, s.accessListName(), accessList(s.mode(path)), 0)
		var st unix.Stat_t
		_ = unix.Stat(path, &st)
		return describe(&st), err
	},
	"get an access list": func(s *subject) (any, error) {
		value := make([]byte, 64)
		n, err := unix.Getxattr(s.path(), s.accessListName(), value)
		return value[:max(n, 0)], err
	},
	"listxattr": func(s *subject) (any, error) {
		list := make([]byte, 256)
		n, err := unix.Listxattr(s.path(), list)
		return slices.Sorted(strings.SplitSeq(string(list[:max(n, 0)]), "\x00")), err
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
		// On a user's own mount, a write through a mapping clears set-user-id like any other.
		if unix.Fstat(fd, &st) != nil || st.Size == 0 || st.Mode&(unix.S_IFMT|unix.S_ISUID|unix.S_ISGID) != unix.S_IFREG {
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
	"chmod": func(s *subject) (any, error) {
		path := s.path()
		return nil, unix.Chmod(path, uint32(s.mode(path)))
	},
	"fchmod": func(s *subject) (any, error) {
		fd := s.fd()
		return nil, unix.Fchmod(fd, uint32(s.mode(publish.FDPath(fd))))
	},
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
	s.used = nil
	result, err := operations[name](s)
	return fmt.Sprint(name, " ", s.used, ": ", result, ", ", err)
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

func latest(steps []string) string {
	return strings.Join(steps[max(0, len(steps)-30):], "\n")
}

// agree allows a user's own mount to name another error where there are two:
// the kernel leaves permissions to the daemon, and so finds the other first.
func agree(onDisk, onMount string) bool {
	step, denied := strings.CutSuffix(onDisk, unix.EACCES.Error())
	return onDisk == onMount || denied && os.Getenv(ownMountVariable) != "" && strings.HasPrefix(onMount, step) && onMount != step+"<nil>"
}

// compare makes the same random operations in two folders, and returns the listing of each subfolder that they leave.
func compare(t *testing.T, plain, mount string) map[string]string {
	names := []string{"open", "open", "open", "open", "open", "save", "save", "load", "write", "write", "mkdir", "unlink", "rename"}
	for name := range operations {
		names = append(names, name)
	}
	slices.Sort(names)
	want := map[string]string{}
	for seed := range uint64(count("DSHFS_SEEDS", 24)) {
		seed += uint64(count("DSHFS_SEED", 0))
		name := fmt.Sprint([]string{"guarded", "guarded", "guarded", "ignored"}[seed%4], seed)
		var pair [2]*subject
		for i, dir := range []string{plain + "/" + name, mount + "/" + name} {
			check(t, os.Mkdir(dir, 0o755))
			pair[i] = &subject{Rand: rand.New(rand.NewPCG(seed, 8)), dir: dir, fds: [4]int{-1, -1, -1, -1}}
		}
		var done []string
		same := true
		for len(done) < 400 && same {
			onDisk, onMount := pair[0].step(names), pair[1].step(names)
			done, same = append(done, onDisk), agree(onDisk, onMount)
			if !same {
				t.Errorf("seed %d, step %d: the mount gave\n%s\nafter\n%s", seed, len(done), onMount, latest(done))
			}
		}
		pair[0].close()
		pair[1].close()
		want[name] = listing(pair[0].dir)
		if same && listing(pair[1].dir) != want[name] {
			t.Errorf("seed %d, at the end:\n%s\nafter\n%s", seed, merge.Unified("disk", "mount", want[name], listing(pair[1].dir)), latest(done))
		}
	}
	return want
}

// TestSameResultsAsTheDisk runs DSHFS_SEEDS sequences, from DSHFS_SEED on.
func TestSameResultsAsTheDisk(t *testing.T) {
	t.Parallel()
	if plain, mount, given := strings.Cut(os.Getenv(foldersVariable), " "); given {
		compare(t, plain, mount)
		return
	}
	w := mounted(t, files{".gitignore": "ignored*/\n"})
	want := compare(t, mounttest.Folder(t, nil).Dir, w.Dir)
	w.Unmount()
	for name := range want {
		if !t.Failed() {
			equal(t, listing(w.Path(name)), want[name])
		}
	}
}

// These tell a copy of TestSameResultsAsTheDisk which two folders to compare, and how one is mounted.
const foldersVariable, ownMountVariable = "DSHFS_TEST_FOLDERS", "DSHFS_TEST_OWN_MOUNT"

func TestSameResultsForAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	for name, mount := range map[string]string{"own mount": "as 65534 dshfs mount .; export " + ownMountVariable + "=1",
		"root's mount": "dshfs mount --allow-other $repo"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounttest.Repo(t, files{".gitignore": "ignored*/\n"})
			self, err := os.Executable()
			check(t, err)
			w.Env = append(w.Env, fmt.Sprint("DSHFS_SEEDS=", count("DSHFS_SEEDS", 12)),
				"DSHFS_SEED="+os.Getenv("DSHFS_SEED"), foldersVariable+"="+w.Home+" "+w.Dir)
			w.Must(`cp "$1" ../test`, self)
			privateMachine(t, w, "chown -R 65534:65534 $repo $HOME; "+mount+"; as 65534 ../test -test.run SameResultsAsTheDisk")
		})
	}
}

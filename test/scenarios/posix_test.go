//go:build linux

package scenarios

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/publish"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

// eachPlace runs a test on the plain disk, and in a guarded and an ignored folder of a mount.
func eachPlace(t *testing.T, test func(t *testing.T, dir string)) {
	plain, w := mounttest.Folder(t, nil), mounted(t, files{".gitignore": "ignored/\n"})
	for name, dir := range map[string]string{"disk": plain.Path("disk"), "guarded": w.Path("guarded"), "ignored": w.Path("ignored")} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		t.Run(name, func(t *testing.T) { test(t, dir) })
	}
}

func TestPosixSuite(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		for name, test := range posixtest.All {
			// It wants a process's fcntl locks to exclude each other, which POSIX forbids
			// and no disk does. TestOneProcessHasOneSetOfLocks checks the right behaviour.
			if name == "FcntlFlockLocksFile" || name == "OpenSymlinkRace" && filepath.Base(dir) == "disk" {
				continue
			}
			sub := filepath.Join(dir, name)
			check(t, os.Mkdir(sub, 0o755))
			t.Run(name, func(t *testing.T) {
				defer func() {
					if t.Skipped() && name != "XAttrLarge" { // ext4 has no room for those
						t.Error("skipped")
					}
				}()
				test(t, sub)
			})
		}
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, name string, flags int) *os.File {
	t.Helper()
	file, err := os.OpenFile(name, flags, 0o644)
	check(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	check(t, err)
	return string(content)
}

func statOf(t *testing.T, name string) (st unix.Stat_t) {
	t.Helper()
	check(t, unix.Lstat(name, &st))
	return st
}

func TestOneProcessHasOneSetOfLocks(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		one, two := open(t, dir+"/f", os.O_RDWR|os.O_CREATE), open(t, dir+"/f", os.O_RDWR)
		other := open(t, dir+"/f", os.O_RDWR) // its open-file locks stand for another process
		set := func(file *os.File, command int, kind int16, start int64) error {
			return unix.FcntlFlock(file.Fd(), command, &unix.Flock_t{Type: kind, Start: start, Len: 1})
		}
		check(t, set(one, unix.F_SETLK, unix.F_WRLCK, 0))
		check(t, set(two, unix.F_SETLK, unix.F_RDLCK, 0))
		check(t, set(other, unix.F_OFD_SETLK, unix.F_WRLCK, 1))
		equal(t, set(other, unix.F_OFD_SETLK, unix.F_WRLCK, 0), error(unix.EAGAIN))
		two.Close()
		check(t, set(other, unix.F_OFD_SETLK, unix.F_WRLCK, 0))
	})
}

func TestSaveKeepsIdentity(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		f := dir + "/f"
		check(t, os.WriteFile(f, []byte("old"), 0o640))
		check(t, unix.Setxattr(f, "user.note", []byte("kept"), 0))
		if os.Geteuid() == 0 {
			check(t, os.Chown(f, 1234, 5678))
		}
		before, reader := statOf(t, f), open(t, f, os.O_RDONLY)
		numbers := map[uint64]bool{before.Ino: true}
		for i := range 50 {
			check(t, os.WriteFile(f, []byte("new content"), 0))
			// The disk hands the replaced inode's number to the next new file.
			other := filepath.Join(dir, "other"+string(rune('A'+i)))
			check(t, os.WriteFile(other, nil, 0o644))
			numbers[statOf(t, other).Ino] = true
		}
		equal(t, len(numbers), 51)
		after := statOf(t, f)
		equal(t, [4]uint64{after.Ino, uint64(after.Mode), uint64(after.Uid), uint64(after.Gid)},
			[4]uint64{before.Ino, uint64(before.Mode), uint64(before.Uid), uint64(before.Gid)})
		value := make([]byte, 32)
		n, err := unix.Getxattr(f, "user.note", value)
		check(t, err)
		equal(t, string(value[:n]), "kept")
		n, _ = reader.Read(value)
		equal(t, string(value[:n]), "new content")
	})
}

func TestOpenButDeleted(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		f := dir + "/f"
		check(t, os.WriteFile(f, []byte("old"), 0o644))
		reader := open(t, f, os.O_RDONLY)
		check(t, os.WriteFile(f+".new", []byte("new"), 0o644))
		check(t, os.Rename(f+".new", f))
		writer := open(t, f, os.O_RDWR|os.O_TRUNC)
		check(t, os.Remove(f))
		_, err := writer.WriteString("nameless")
		check(t, err)
		check(t, writer.Chmod(0o600))
		for file, want := range map[*os.File]string{reader: "old", writer: "nameless"} {
			content := make([]byte, 32)
			n, _ := file.ReadAt(content, 0)
			equal(t, string(content[:n]), want)
		}
		entries, _ := os.ReadDir(dir)
		equal(t, len(entries), 0)
	})
}

func TestRenameFlags(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		a, b, d := dir+"/a", dir+"/b", dir+"/d"
		check(t, os.WriteFile(a, []byte("a"), 0o644))
		check(t, os.WriteFile(b, []byte("b"), 0o644))
		check(t, os.Mkdir(d, 0o755))
		check(t, os.WriteFile(d+"/in", []byte("in"), 0o644))
		rename := func(from, to string, flags uint) error {
			return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags)
		}
		equal(t, rename(a, b, unix.RENAME_NOREPLACE), error(unix.EEXIST))
		check(t, rename(a, b, unix.RENAME_EXCHANGE))
		equal(t, readFile(t, a)+readFile(t, b), "ba")
		check(t, rename(a, d, unix.RENAME_EXCHANGE))
		equal(t, readFile(t, a+"/in")+readFile(t, d), "inb")
		check(t, os.WriteFile(a+"/in", []byte("again"), 0o644))
	})
}

func TestMappingsAndHoles(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		f := dir + "/f"
		check(t, os.WriteFile(f, []byte("old"), 0o644))
		file := open(t, f, os.O_RDWR|os.O_TRUNC)
		check(t, unix.Fallocate(int(file.Fd()), 0, 0, 3<<12))
		mapping, err := unix.Mmap(int(file.Fd()), 0, 3<<12, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		check(t, err)
		copy(mapping, bytes.Repeat([]byte("m"), len(mapping)))
		_, err = file.WriteAt([]byte("w"), 1)
		check(t, err)
		equal(t, mapping[1], 'w')
		check(t, unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 1<<12, 1<<12))
		file.Close()
		mapping[2] = 'x' // a mapping outlives its descriptor
		check(t, unix.Munmap(mapping))
		content := readFile(t, f)
		equal(t, content[:4]+content[1<<12:][:1]+content[2<<12:][:1], "mwxm\x00m")
	})
}

func TestSpecialFilesAndLongPaths(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		check(t, unix.Mkfifo(dir+"/pipe", 0o600))
		check(t, os.Rename(dir+"/pipe", dir+"/moved"))
		equal(t, statOf(t, dir+"/moved").Mode, syscall.S_IFIFO|0o600)
		check(t, os.Remove(dir+"/moved"))

		root, err := os.OpenRoot(dir)
		check(t, err)
		defer root.Close()
		deep := string(bytes.Repeat(append(bytes.Repeat([]byte("d"), 200), '/'), 25))
		check(t, root.MkdirAll(deep, 0o755))
		for _, content := range []string{"one", "two"} {
			check(t, root.WriteFile(deep+"f", []byte(content), 0o644))
			got, err := root.ReadFile(deep + "f")
			check(t, err)
			equal(t, string(got), content)
		}
		check(t, root.RemoveAll(deep[:200]))
	})
}

func TestOwnDeletedFileMakesNobodyStale(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		f := dir + "/f"
		check(t, os.WriteFile(f, []byte("old"), 0o644))
		again := publish.FDPath(int(open(t, f, unix.O_PATH).Fd()))
		check(t, os.Remove(f))
		check(t, os.WriteFile(again, []byte("nameless"), 0))
		equal(t, readFile(t, again), "nameless")
		check(t, os.WriteFile(f, []byte("new"), 0o644))
	})
}

func TestNamelessFileStaysItsWritersOnceLinked(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		file := open(t, dir, unix.O_TMPFILE|os.O_WRONLY)
		check(t, unix.Linkat(unix.AT_FDCWD, publish.FDPath(int(file.Fd())), unix.AT_FDCWD, dir+"/f", unix.AT_SYMLINK_FOLLOW))
		equal(t, readFile(t, dir+"/f"), "")
		_, err := file.WriteString("late")
		check(t, err)
		check(t, os.Remove(dir+"/f"))
	})
}

func TestDefaultAccessListReplacesTheUmask(t *testing.T) {
	eachPlace(t, func(t *testing.T, dir string) {
		check(t, os.WriteFile(dir+"/before", nil, 0o666))
		check(t, unix.Setxattr(dir, "system.posix_acl_default", accessList(0o777), 0))
		check(t, os.WriteFile(dir+"/f", nil, 0o666))
		check(t, os.Mkdir(dir+"/d", 0o777))
		check(t, unix.Mkfifo(dir+"/p", 0o666))
		equal(t, [3]uint32{statOf(t, dir+"/f").Mode & 0o777, statOf(t, dir+"/d").Mode & 0o777, statOf(t, dir+"/p").Mode & 0o777},
			[3]uint32{0o666, 0o777, 0o666})
		check(t, unix.Removexattr(dir, "system.posix_acl_default"))
		check(t, os.WriteFile(dir+"/after", nil, 0o666))
		equal(t, statOf(t, dir+"/after").Mode, statOf(t, dir+"/before").Mode)
	})
}

func TestOpenFileOutlivesItsPermissions(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"../use.py": `import fcntl, os
fd = os.open("f", os.O_RDWR | os.O_CREAT, 0o444)
fcntl.lockf(fd, fcntl.LOCK_EX); fcntl.lockf(fd, fcntl.LOCK_UN)
os.write(fd, b"old"); os.fsync(fd); os.ftruncate(fd, 0); os.pwrite(fd, b"new", 0)`})
	contains(t, privateMachine(t, w, `chown -R 65534:65534 $repo; as 65534 dshfs mount .
as 65534 bash -ec 'python3 ../use.py; cat f; stat -c " %a" f'`), "new 444\n")
}

func TestAnothersChangeClearsSetUserID(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"written": "x", "allocated": "x", "copied": "x", "source": "y"})
	contains(t, privateMachine(t, w, `as 0 chmod 4777 written allocated copied; dshfs mount --allow-other $repo
as 65534 python3 -c 'import os
def opened(name): return os.open(name, os.O_WRONLY)
os.write(opened("written"), b"y"); os.posix_fallocate(opened("allocated"), 0, 9); os.copy_file_range(os.open("source", 0), opened("copied"), 1)'
dshfs unmount $repo; as 0 stat -c %a written allocated copied`), "\n777\n777\n777\n")
}

func TestAccessListFromOutsideTheGroupClearsSetGroupID(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"theirs": "x", "own": "x", "../list": string(accessList(0o755))})
	contains(t, privateMachine(t, w, `as 0 chown 65534:0 theirs; as 0 chown 65534:65534 own; as 0 chmod 2755 theirs own; dshfs mount --allow-other $repo
as 65534 python3 -c 'import os
for name in "theirs", "own": os.setxattr(name, "system.posix_acl_access", open("../list", "rb").read())'
dshfs unmount $repo; as 0 stat -c %a theirs own`), "\n775\n2775\n")
}

func TestOwnerCannotRunWhatOnlyOthersMay(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, nil)
	contains(t, privateMachine(t, w, `cp /bin/true $repo; chown -R 65534:65534 $repo; as 65534 dshfs mount .
as 65534 bash -c './true && echo ran; chmod 654 true; ./true'  || true`), "ran\n", "Permission denied")
}

// A child that inherits a descriptor keeps it from being released when its parent closes it.
func TestLockFollowsItsOwnerAndNotAnInheritedDescriptor(t *testing.T) {
	const program = `import fcntl, os, sys, time
def locked():
    fd = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return fd
def probe():
    try: locked(); print("free", flush=True)
    except OSError: print("held", flush=True)
    os._exit(0)
def holder():
    return os.fork() or time.sleep(60)
first = locked(); child = holder(); os.close(first); locked()
os.kill(child, 9); os.wait(); time.sleep(0.1)
os.fork() or probe(); os.wait()
parent = os.getpid()
if os.fork(): os._exit(0)
while os.path.exists(f"/proc/{parent}"): time.sleep(0.01)
probe()`
	eachPlace(t, func(t *testing.T, dir string) {
		equal(t, mounttest.Folder(t, nil).Must(`python3 -c "$1" "$2" | cat`, program, dir+"/lock"), "held\nfree\n")
	})
}

//go:build linux

package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// The kernel answers most calls from its cache. These are the ways in which that could part from the files.

// The disk gives a new file the inode number of one that has just gone.
func TestNameMadeAgainUnderneathIsSeen(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"d/sub/g": "g\n", "f": "one\n"})
	under := w.Terminal()
	under.Must("ln -s f link")
	w.Mount()
	const look = "ls -R; stat -c '%n %s %a' f; readlink link"
	for _, change := range []string{
		"rm link; ln -s d link",
		"rm f; echo longer > d/t; chmod 600 d/t; mv d/t f",
		"rm -r d; mkdir -p d/sub", "touch d/later", "touch d/sub/later",
		"mv d e; mv e d", "touch d/last",
	} {
		w.Must(look + "; sleep 0.1; " + look)
		// The daemon is held, so that it meets the removal and the creation together.
		under.Must(fmt.Sprintf("kill -STOP %d; %s; kill -CONT %[1]d", w.PID(), change))
		want := under.Must(look)
		mounttest.Eventually(t, "the mount shows "+change, func() bool { return w.Must(look) == want })
	}
}

// A change through a link outside the workspace raises no event.
func TestFirstReadIsWholeAfterAnUnnoticedAppend(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": strings.Repeat("x", 100_000)})
	w.Must("ln f ../other")
	w.Mount()
	equal(t, w.Must("stat -c %s f; echo more >> ../other; sleep 1.1; cat f | wc -c"), "100000\n100005\n")
}

func TestReaderOfAStagedSaveIsStaleEvenAfterAStat(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	reader := w.Dialogue("python3", "-uc", `import os
fd = os.open("f", os.O_RDONLY); print("open"); input()
os.fstat(fd); text = os.read(fd, 99); print("read"); input()
try: open("f", "wb").write(text + b"two\n"); print("saved")
except OSError as e: print(e.strerror)`)
	equal(t, reader.Hear(), "open")
	writer := w.Terminal()
	writer.Must("exec 3> f")
	reader.Say("")
	equal(t, reader.Hear(), "read")
	writer.Must("echo one >&3; exec 3>&-")
	reader.Say("")
	equal(t, reader.Hear(), "Stale file handle")
	w.Has("f", "one\n")
}

func TestSendfileOfAReplacedFileLeavesNoOldBytesForOthers(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": strings.Repeat("o", 200_000)})
	reader := w.Dialogue("python3", "-uc", `import os
fd = os.open("f", os.O_RDWR); os.read(fd, 10); print("begun"); input()
os.fstat(fd); os.sendfile(os.open("../copy", os.O_WRONLY | os.O_CREAT), fd, 8192, 8192); print("sent"); input()`)
	equal(t, reader.Hear(), "begun")
	w.Must("head -c 200000 /dev/zero | tr '\\0' n > f; dshfs stat f")
	reader.Say("")
	equal(t, reader.Hear(), "sent")
	equal(t, w.Must(pause+"; tr -d n < f | wc -c"), "0\n") // the readers of a file that was just contended bypass the cache
}

//go:build linux

package scenarios

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// routeWriter saves generation after generation of a file by one route, and notes
// each that was acknowledged. It starts at the number on each line of a pipe,
// and stops at the first error, or when told to.
const routeWriter = `import fcntl, os, subprocess, sys
route, repo = sys.argv[1:]
notes = os.open(route + ".ack", os.O_WRONLY | os.O_CREAT)
def put(name, mode, n, then=lambda f: None):
    with open(name, mode, buffering=0, opener=lambda name, flags: os.open(name, flags, 0o644, dir_fd=mount)) as f:
        for part in range(4): f.write(b"%015d\n" % n * 512)
        then(f)
def move(old, new): os.rename(old, new, src_dir_fd=mount, dst_dir_fd=mount)
def save(n):
    if route == "truncate": put(route, "wb", n)
    if route == "synced": put(route, "wb", n, lambda f: os.fsync(f.fileno()))
    if route == "linked": put(route, "wb", n)
    if route == "rename": put(f"{n}.tmp", "wb", n); move(f"{n}.tmp", route)
    if route == "backup": move(route, f"{n}~"); put(route, "xb", n); os.unlink(f"{n}~", dir_fd=mount)
    if route == "recreate": os.unlink(route, dir_fd=mount); put(route, "xb", n)
    if route == "create": put(f"create.{n}", "xb", n)
    if route == "append":
        fd = os.open(route, os.O_WRONLY | os.O_APPEND, dir_fd=mount)
        try: os.write(fd, b"%015d\n" % n)
        finally: os.close(fd)
    if route == "command":
        here = dict(cwd=f"/proc/self/fd/{mount}", pass_fds=[mount], check=True, capture_output=True)
        version = subprocess.run(["dshfs", "stat", route], **here).stdout
        subprocess.run(["dshfs", "write", route, "--if-version", version], input=b"%015d\n" % n * 2048, **here)
for line in sys.stdin:
    mount = os.open(repo, os.O_PATH)
    try:
        os.close(os.open(route, os.O_RDONLY, dir_fd=mount))
        for n in range(int(line), 1 << 40):
            save(n); os.pwrite(notes, b"%015d" % n, 0)
            if n == int(line): print(flush=True)
            if os.path.exists("stop"): break
        ending = "stopped"
    except (OSError, subprocess.CalledProcessError) as error: ending = f"{route}: {error}"
    os.close(mount); print(ending, flush=True)`

var crashRoutes = []string{"truncate", "synced", "linked", "rename", "backup", "recreate", "create", "append", "command"}

// count returns a number that an environment variable can raise.
func count(variable string, usual int) int {
	if n, err := strconv.Atoi(os.Getenv(variable)); err == nil {
		return n
	}
	return usual
}

// load is a writer for each route, on a workspace that is mounted anew for each round.
type load struct {
	*mounttest.Workspace
	writers []*mounttest.Dialogue
	first   int
}

func newLoad(t *testing.T) *load {
	need(t, "python3")
	l := &load{Workspace: mounttest.Repo(t, files{"../writer.py": routeWriter})}
	for _, route := range crashRoutes {
		// An agent's new files are staged too. It is forced, because it writes without looking.
		actor := map[string]string{"rename": "A,force", "recreate": "B,force"}[route]
		l.writers = append(l.writers, l.Dialogue("-C", l.Path(".."), "DSHFS_ACTOR="+actor, "python3", "writer.py", route, l.Dir))
	}
	return l
}

// start mounts, and returns when each writer has saved once.
func (l *load) start() {
	l.first += 1_000_000
	l.Must("rm -f ../stop *; dshfs resolve --all --discard . || true")
	for _, route := range crashRoutes {
		l.Write(route, generation(0))
	}
	l.Must(": > append; ln linked link")
	l.Mount()
	for _, writer := range l.writers {
		writer.Say(fmt.Sprint(l.first))
	}
	for _, writer := range l.writers {
		if said := writer.Hear(); said != "" {
			l.T.Fatal(said, "\n", l.Run("dshfs why | head").Output)
		}
	}
}

// stop returns why each writer ended.
func (l *load) stop() (endings []string) {
	l.Write("../stop", "")
	for _, writer := range l.writers {
		endings = append(endings, writer.Hear())
	}
	return endings
}

// verify checks that no file is torn, and that each acknowledged save is in its file or kept as a conflict.
func (l *load) verify() {
	t := l.T
	kept := map[[2]string]bool{}
	for _, conflict := range decode[[]struct{ Path, Content string }](t, l.Must("dshfs conflicts --json")) {
		kept[[2]string{conflict.Path, conflict.Content}] = true
	}
	// whole takes the acknowledged generation, and those that the file may have instead.
	whole := func(file string, n int, before ...string) {
		data, _ := os.ReadFile(l.Path(file))
		content, isKept := string(data), kept[[2]string{file, generation(n)}]
		for _, older := range before {
			if content == older && isKept {
				return
			}
		}
		if content != generation(n) && content != generation(n+1) {
			t.Errorf("%s: save %d was acknowledged (kept as a conflict: %t), and the file has %d bytes, from %.15q to %.15q",
				file, n, isKept, len(content), content, content[max(0, len(content)-16):])
		}
	}
	for _, route := range crashRoutes {
		n, _ := strconv.Atoi(l.Read("../" + route + ".ack"))
		earlier := []string{generation(n - 1), generation(0)}
		data, _ := os.ReadFile(l.Path(route))
		switch {
		case route == "append":
			var want strings.Builder
			for i := l.first; i <= n; i++ {
				fmt.Fprintf(&want, "%015d\n", i)
			}
			if strings.TrimSuffix(string(data), fmt.Sprintf("%015d\n", n+1)) != want.String() {
				t.Errorf("append: %d bytes were acknowledged, and the file has %d", want.Len(), len(data))
			}
		case route == "create":
			for i := l.first; i <= n; i++ {
				whole(fmt.Sprint("create.", i), i, "")
			}
			if next, _ := os.ReadFile(l.Path(fmt.Sprint("create.", n+1))); len(next) > 0 {
				whole(fmt.Sprint("create.", n+1), n+1)
			}
		case route == "backup" && len(data) == 0 && !kept[[2]string{route, generation(n)}]:
			whole(fmt.Sprint(n+1, "~"), n)
		case route == "recreate" && len(data) == 0: // the writer itself had removed it
		case route == "backup":
			whole(route, n, append(earlier, "")...)
		case route == "synced", route == "command":
			whole(route, n)
		default:
			whole(route, n, earlier...)
		}
	}
	l.Must("dshfs status; dshfs log -n 1 | grep .")
	// The content that history names for the last change is there, and whole.
	if past := l.Must("dshfs show synced"); len(past) != len(generation(0)) || past != strings.Repeat(past[:16], 2048) {
		t.Errorf("history has %d bytes from %.15q", len(past), past)
	}
}

// TestDaemonKilledAtRandomPoints kills it DSHFS_KILLS times.
func TestDaemonKilledAtRandomPoints(t *testing.T) {
	t.Parallel()
	l, random := newLoad(t), rand.New(rand.NewPCG(uint64(count("DSHFS_SEED", 1)), 8))
	for round := range count("DSHFS_KILLS", 15) {
		l.start()
		time.Sleep(time.Duration(random.IntN(40_000)) * time.Microsecond)
		l.Kill()
		l.stop()
		l.verify()
		if t.Failed() {
			t.Fatalf("in round %d", round)
		}
	}
	stillGuarded(l.Mount(), "truncate")
}

func TestUnmountUnderLoad(t *testing.T) {
	t.Parallel()
	l := newLoad(t)
	for range count("DSHFS_UNMOUNTS", 2) {
		l.start()
		busy := l.RunIn("/", `dshfs unmount "$1"`, l.Dir)
		equal(t, busy.Code, 1)
		contains(t, busy.Output, "busy", "python")

		daemon := l.PID()
		equal(t, l.RunIn("/", `dshfs unmount --lazy "$1"`, l.Dir), mounttest.Result{})
		l.Ended()
		for i, ending := range l.stop() {
			// A command cannot find its workspace from a folder that has no path any more.
			if ending != "stopped" && crashRoutes[i] != "command" {
				t.Errorf("%s: %s", crashRoutes[i], ending)
			}
		}
		ended(t, daemon)
		l.verify()

		l.start()
		daemon = l.PID()
		check(t, syscall.Kill(daemon, syscall.SIGTERM))
		l.Ended()
		ended(t, daemon)
		l.stop()
		l.verify()
	}
	equal(t, l.Read(".dshfs/daemon.log"), "")
}

func ended(t *testing.T, pid int) {
	t.Helper()
	mounttest.Eventually(t, "the daemon ends", func() bool {
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return err != nil
	})
}

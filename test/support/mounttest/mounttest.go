//go:build linux

// Package mounttest is the fixture of the end-to-end tests: a scratch git repository, mounted by the built dshfs, and
// ways to run real programs in it.
//
// Start with Mounted, which returns a Workspace. Workspace.Must runs one script as the user. Workspace.Agent and
// Workspace.Terminal open shells that stay open, so the guard remembers what they have read. Workspace.Screen runs a
// program in a real terminal. All of it is cleaned up when the test ends.
//
// A package that uses it calls Main from its TestMain. Under -short, every test that uses it is skipped.
package mounttest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Deadline is how long a test may use a mount. The daemon is then killed, which
// fails whatever is waiting on it.
const Deadline = 3 * time.Minute

// GuardOffVariable makes Mount do nothing, to check that the guard's tests can fail.
const GuardOffVariable = "DSHFS_TEST_GUARD_OFF"

var binDir string

// Main runs a package's tests, and removes the programs that they built.
func Main(m *testing.M) {
	code := m.Run()
	if binDir != "" {
		os.RemoveAll(binDir)
	}
	os.Exit(code)
}

var build = sync.OnceValue(func() (err error) {
	if binDir, err = os.MkdirTemp("", "dshfs-bin-"); err != nil {
		return err
	}
	if err := os.Chmod(binDir, 0o755); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", Race), "-o", binDir, "github.com/dshfs/dshfs/cmd/dshfs")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building dshfs: %w\n%s", err, output)
	}
	return nil
})

// skipIfShort keeps `go test -short` fast, and independent of what is installed. Every end-to-end test gets here
// before it does any work, since it asks for the built dshfs (Binary) or for another program (Need).
func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("end-to-end tests do not run under -short")
	}
}

// Binary returns the path of dshfs, which it builds on first use. Under -race the build has the race detector too.
func Binary(t testing.TB) string {
	t.Helper()
	skipIfShort(t)
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(binDir, "dshfs")
}

// Missing skips a test because the machine lacks something, such as FUSE. In CI it fails the test instead, so that no
// test is skipped there unnoticed.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Need calls Missing unless all the programs are on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	skipIfShort(t)
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, "%s is not installed: .ci/run installs it", program)
		}
	}
}

// Workspace is a scratch folder, which may be mounted.
type Workspace struct {
	T testing.TB
	// Dir is the workspace. Home is an empty folder beside it.
	Dir, Home string
	// Env is the environment of the commands that are run in it.
	Env []string
	// Warns says that the daemon is expected to log warnings. Otherwise they fail the test.
	Warns bool

	mountpoint string
	pid        int
	deadline   *time.Timer
}

// Folder returns a workspace with these files, and no git repository.
func Folder(t testing.TB, files map[string]string) *Workspace {
	t.Helper()
	binary := Binary(t)
	// The folder is not under /tmp, where editors make no backup files and so save differently.
	base, err := os.MkdirTemp("/var/tmp", "dshfs-test-")
	if err != nil {
		t.Fatal(err)
	}
	w := &Workspace{T: t, Dir: filepath.Join(base, "repo"), Home: filepath.Join(base, "home")}
	t.Cleanup(func() {
		w.Unmount()
		_ = exec.Command("chmod", "-R", "u+rwx", base).Run()
		os.RemoveAll(base)
	})
	w.Env = []string{
		"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "HOME=" + w.Home, "LC_ALL=C.UTF-8", "TERM=xterm",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
		"GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0",
	}
	for _, err := range []error{os.Chmod(base, 0o755), os.Mkdir(w.Dir, 0o755), os.Mkdir(w.Home, 0o755)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range files {
		w.Write(name, content)
	}
	return w
}

// Repo returns a git repository with these files committed.
func Repo(t testing.TB, files map[string]string) *Workspace {
	t.Helper()
	Need(t, "git")
	w := Folder(t, files)
	w.Must("git init -q -b main && git add -A && git commit -q --allow-empty -m start")
	return w
}

// Mounted returns Repo, mounted over itself with these flags.
func Mounted(t testing.TB, files map[string]string, flags ...string) *Workspace {
	t.Helper()
	return Repo(t, files).Mount(flags...)
}

// Mount mounts the workspace over itself.
func (w *Workspace) Mount(flags ...string) *Workspace {
	w.T.Helper()
	return w.MountAt(w.Dir, flags...)
}

// MountAt mounts the workspace at a folder.
func (w *Workspace) MountAt(mountpoint string, flags ...string) *Workspace {
	w.T.Helper()
	if os.Getenv(GuardOffVariable) != "" {
		return w
	}
	result := w.RunIn("/", `exec dshfs mount "$@"`, append([]string{w.Dir, mountpoint}, flags...)...)
	if strings.Contains(result.Output, "no FUSE") {
		Missing(w.T, "%s", result.Output)
	}
	if result.Code != 0 {
		w.T.Fatalf("mount: %s", result.Output)
	}
	w.Adopt(mountpoint)
	return w
}

// Adopt gives a mount that the test has made itself a deadline, and unmounts it at the end.
func (w *Workspace) Adopt(mountpoint string) {
	w.T.Helper()
	var status struct{ PID int }
	result := w.RunIn("/", `exec dshfs status --json "$1"`, mountpoint)
	if err := json.Unmarshal([]byte(result.Output), &status); err != nil || status.PID == 0 {
		w.T.Fatalf("status: %v: %s", err, result.Output)
	}
	if w.deadline != nil {
		w.deadline.Stop()
	}
	w.mountpoint, w.pid = mountpoint, status.PID
	w.deadline = time.AfterFunc(Deadline, func() { _ = syscall.Kill(status.PID, syscall.SIGQUIT) })
}

// Extend moves the deadline to d from now.
func (w *Workspace) Extend(d time.Duration) { w.deadline.Reset(d) }

// PID returns the daemon's process id.
func (w *Workspace) PID() int { return w.pid }

// Kill ends the daemon with SIGKILL, and waits until its mount is gone.
func (w *Workspace) Kill() {
	w.T.Helper()
	if w.pid == 0 {
		w.T.Fatal("nothing is mounted")
	}
	_ = syscall.Kill(w.pid, syscall.SIGKILL)
	w.Ended()
}

// Ended waits until the mount is gone. A test calls it after it has ended the daemon itself.
func (w *Workspace) Ended() {
	w.T.Helper()
	w.deadline.Stop()
	w.pid = 0
	Eventually(w.T, "the dead mount goes away", func() bool { return !IsMounted(w.mountpoint) })
}

// Unmount ends the mount, if there is one, and fails the test if the daemon logged anything.
func (w *Workspace) Unmount() {
	w.T.Helper()
	if w.pid == 0 {
		return
	}
	if !w.deadline.Stop() {
		w.T.Error("the test ran past its deadline")
	}
	if result := w.RunIn("/", `exec dshfs unmount "$1"`, w.mountpoint); result.Code != 0 {
		w.T.Errorf("unmount: %s", result.Output)
		w.Kill()
	}
	w.pid = 0
	if logged, _ := os.ReadFile(filepath.Join(w.Dir, ".dshfs", "daemon.log")); len(logged) > 0 && !w.Warns {
		w.T.Errorf("the daemon logged:\n%s", logged)
	}
}

// IsMounted reports whether anything is mounted at dir.
func IsMounted(dir string) bool {
	table, _ := os.ReadFile("/proc/self/mounts")
	return strings.Contains(string(table), " "+dir+" ")
}

// Eventually waits for a condition that some other process brings about.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

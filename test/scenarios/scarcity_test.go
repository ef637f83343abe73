//go:build linux

package scenarios

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		mounttest.Missing(t, "this test needs root")
	}
}

// leaveDescriptors lets a process open only so many more files, and returns how to lift that.
func leaveDescriptors(t *testing.T, pid, spare int) (lift func()) {
	t.Helper()
	var usual unix.Rlimit
	check(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &usual))
	limit := 0
	for ; ; limit++ {
		if _, err := os.Lstat(fmt.Sprintf("/proc/%d/fd/%d", pid, limit)); err != nil {
			spare--
			if spare < 0 {
				break
			}
		}
	}
	check(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(limit), Max: usual.Max}, nil))
	return func() { check(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &usual, nil)) }
}

// Each round runs out of descriptors at a later step, in folders that the daemon has not looked at.
func TestFewDescriptorsNeverUnguard(t *testing.T) {
	t.Parallel()
	const rounds = 9
	start := files{".gitignore": "*.gen\n*.log\n"}
	names := func(spare int) []string {
		return []string{fmt.Sprint(spare, "/plain"), fmt.Sprint(spare, "/committed.gen"), fmt.Sprint(spare, "/sub/excepted.log")}
	}
	for spare := range rounds {
		start[fmt.Sprint(spare, "/sub/.gitignore")] = "!excepted.log\n"
		start[names(spare)[0]], start[names(spare)[1]] = "one\n", "one\n"
	}
	w := mounttest.Repo(t, start)
	w.Must("git add -f */*.gen; git commit -qm generated; for d in */; do echo one > $d/sub/excepted.log; echo user >> $d/plain; done")
	w.Warns = true
	for spare := range rounds {
		reader, other := w.Mount().Terminal(), w.Terminal()
		lift := leaveDescriptors(t, w.PID(), spare)
		for _, file := range names(spare) {
			if other.Run("DSHFS_ACTOR=A bash -c 'echo unread > "+file+"'").Code == 0 && file != names(spare)[1] {
				t.Errorf("with %d descriptors to spare, an agent overwrote %s unread", spare, file)
			}
			if reader.Run("read line < "+file).Code == 0 && other.Run("echo two >> "+file).Code == 0 && reader.Run("echo stale > "+file).Code == 0 {
				t.Errorf("with %d descriptors to spare, a stale write to %s went through", spare, file)
			}
			lift()
			stillGuarded(w, file)
			lift = leaveDescriptors(t, w.PID(), spare)
		}
		lift()
		reader.Close()
		other.Close()
		w.Unmount()
	}
}

func TestSaveThatEndsWithNoDescriptorLeftIsNotLost(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"d/f": "old\n"})
	w.Warns = true
	shell := w.Terminal()
	for spare := range 3 {
		text := fmt.Sprint("saved with ", spare)
		shell.Must("read line < d/f; exec 3> d/f; echo " + text + " >&3")
		lift := leaveDescriptors(t, w.PID(), spare)
		shell.Must("exec 3>&-; sleep 0.05")
		lift()
		w.Must("dshfs stat d/f")
		shell.Must("cd /")
		w.Unmount()
		contains(t, w.Must("cat d/f; dshfs conflicts"), text)
		w.Mount()
		shell.Must("cd " + w.Dir)
	}
}

func TestGuardedWithoutInotify(t *testing.T) {
	t.Parallel()
	need(t, "unshare")
	for _, limit := range []string{"max_inotify_instances", "max_inotify_watches"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			w := mounttest.Repo(t, files{"d/f": "one\n", "d/x.log": "one\n", ".gitignore": "*.log\n"})
			// A user namespace has limits of its own.
			shell := w.Shell("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "bash")
			shell.Must("echo 0 > /proc/sys/user/" + limit + "; mkdir ../mnt; dshfs mount . ../mnt; cd ../mnt; cat d/f d/x.log")
			w.Write("d/f", "underneath\n")
			shell.Refused("echo stale > d/f")
			equal(t, shell.Must("cat d/f"), "underneath\n")

			w.Write(".gitignore", "")
			shell.Must("sleep 1.1; cat d/x.log")
			w.Write("d/x.log", "underneath\n")
			shell.Refused("echo stale > d/x.log")
			contains(t, shell.Must("dshfs status"), "inotify")
		})
	}
}

func TestGuardOutlivesItsGit(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"clean": "one\n", "dirty": "one\n"})
	w.Must("echo two > dirty")
	a := w.Mount().Agent("A")
	for _, step := range []func(){func() { a.Refused("echo x > dirty") }, func() { a.Must("echo x > clean") }} {
		w.Must(`dshfs blame dirty; git=$(pgrep -P $1 -x git); kill -KILL $git; until grep -q zombie /proc/$git/status; do sleep 0.005; done`,
			fmt.Sprint(w.PID()))
		step()
	}
}

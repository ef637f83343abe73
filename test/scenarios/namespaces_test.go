//go:build linux

package scenarios

import (
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestReusedPidInheritsNothing(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n", "g": "one\n"})
	contains(t, privateMachine(t, w, `dshfs mount $repo; cd $repo
at() { echo $(($1 - 1)) > /proc/sys/kernel/ns_last_pid; shift; "$@"; }
for pid in $(seq 5000 100 5900); do
	# The first reads and ends. The second, with its pid, is neither stale nor of its name.
	at $pid env DSHFS_ACTOR=first setsid -w bash -c 'read line < f; [ $$ = $0 ]' $pid
	at $pid setsid -w bash -c 'echo $0 > f; [ $$ = $0 ]' $pid
	# Nor does the first one's read vouch for the second.
	at $pid setsid -w bash -c 'read line < f'
	fails at $pid env DSHFS_ACTOR=second$pid setsid -w bash -c 'echo unread > f'
done
echo "by $(dshfs log --json f | grep -oP '"actor": "\K\w+' | grep -v second | uniq -c | xargs)"

# The same across a restart of the daemon, which remembers observations by pid.
cd /; at 7000 setsid bash -c 'read line < $0/g; touch $0/../read; exec sleep 100' $repo &
until [ -e $repo/../read ]; do sleep 0.005; done
dshfs unmount $repo; kill $(pgrep -x sleep); wait; sleep 0.02
at 7000 setsid bash -c 'until [ -e $0/../go ]; do sleep 0.005; done; echo three > $0/g' $repo &
dshfs mount $repo; as 0 bash -c 'echo two > g; touch ../go'; wait $!; cat $repo/g`),
		"by 10 user\n", "three\n")
}

func TestWritersInAChildPidNamespaceAreGuarded(t *testing.T) {
	t.Parallel()
	needRoot(t)
	need(t, "unshare")
	w := mounted(t, files{"f": "one\n", "g": "one\n"})
	contained := func(name string) *mounttest.Shell {
		return w.Shell("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "dshfs", "run", "--as", name, "--", "bash")
	}
	a, b := contained("A"), contained("B") // both are pid 1 to themselves
	a.Must("cat f")
	b.Must("cat f; echo by B > f")
	a.Refused("echo by A > f")
	contains(t, a.Must("dshfs why"), "B (bash)")
	a.Must("echo by A | dshfs write g --if-version $(dshfs stat g)")
	contains(t, w.Must("dshfs log g"), "A")
}

// The kernel gives pid 0 for a caller outside the daemon's pid namespace.
func TestWritersThatTheDaemonCannotSee(t *testing.T) {
	t.Parallel()
	needRoot(t)
	need(t, "unshare", "nsenter")
	w := mounttest.Repo(t, files{"f": "one\n", ".gitignore": "out/\n", "out/f": "one\n"})
	inner := w.Shell("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "bash")
	inner.Must(`dshfs mount . && cd "$PWD"`)
	outer := w.Shell("bash", "-c", `exec nsenter -t $(pgrep -nf "^[^ ]*dshfs mount --daemon $PWD") --mount bash`)
	outer.Must("cd " + w.Dir + "; cat f; echo two > out/f")
	contains(t, outer.Run("echo two > f").Output, "Operation not permitted")
	equal(t, inner.Must("cat f out/f"), "one\ntwo\n")
	contains(t, inner.Must("dshfs status"), "pid namespace")
}

func TestMountNeedsItsOwnProc(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := mounttest.Repo(t, files{"f": "one\n"})
	result := w.Run("timeout 60 unshare --mount --pid --fork --kill-child dshfs mount .")
	equal(t, result.Code, 1)
	contains(t, result.Output, "/proc", "pid namespace")
}

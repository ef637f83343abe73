//go:build linux

package scenarios

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// How the kernel's connection to the daemon ends.

// To drop a page, the kernel waits for the read that fills it, and no signal ends that wait.
// The script stops the daemon until it finds it there, and then ends it.
const endDuringNotice = `
exec 8< $repo/d
(cd $repo/d; truncate -s 1M {1..200}); chown -R $user:$user $repo
(cd /proc/self/fd/8; while true; do for f in *; do echo >> $f; done; sleep 0.01; done) &
control=${repo%/*}/control; mkdir $control; mount -t fusectl none $control
mount -t $connections none /sys/fs/fuse/connections
trap 'echo 1 >&9' EXIT
waits() { grep -q '^State:.D' $(grep -l "^$writev " /proc/$pid/task/*/syscall | sed s/syscall$/status/) /dev/null; }
for _ in $(seq $times); do
	as $user dshfs mount .
	pid=$(as $user dshfs status --json | grep -m1 -oP '"pid": \K\d+')
	exec 9> $control/$(as $user stat -c %d .)/abort
	as $user python3 -c 'import os
files = [os.open("d/" + name, os.O_RDONLY) for name in os.listdir("d")]
while True:
    for f in files: os.posix_fadvise(f, 0, 1 << 20, os.POSIX_FADV_WILLNEED)
    os.statvfs(".")' 2> /dev/null &
	until kill -STOP $pid; sleep 0.05; waits; do kill -CONT $pid; sleep 0.03; test $SECONDS -lt 90; done
	kill -$signal $pid; kill -CONT $pid 2> /dev/null || true
	timeout 20 bash -c "while grep -q $repo /proc/mounts || grep -qs '^State:.[^Z]' /proc/$pid/task/*/status; do sleep 0.01; done"
	wait $! || true
done
echo ended`

func TestDaemonEndsWhileTheKernelKeepsANoticeWaiting(t *testing.T) {
	need(t, "python3")
	for name, settings := range map[string]string{
		"root's, killed":   "user=0 signal=KILL times=1 connections=tmpfs",
		"a user's, killed": "user=65534 signal=KILL times=1 connections=fusectl",
		"terminated":       "user=0 signal=TERM times=5 connections=tmpfs",
	} {
		t.Run(name, func(t *testing.T) {
			w := mounttest.Repo(t, files{"d/f": "one\n"})
			contains(t, privateMachine(t, w, fmt.Sprint(settings, " writev=", unix.SYS_WRITEV, endDuringNotice)), "ended")
		})
	}
}

// A forced unmount that finds the mount busy leaves it in place, and cuts it off from the daemon.
func TestAbortedMountIsRemoved(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := mounted(t, files{"f": "one\n"})
	t.Cleanup(func() { _ = unix.Unmount(w.Dir, unix.MNT_DETACH) })
	daemon := w.PID()
	w.Terminal().Must("cat f")
	equal(t, unix.Unmount(w.Dir, unix.MNT_FORCE), error(unix.EBUSY))
	w.Ended()
	ended(t, daemon)
	w.Has("f", "one\n")
}

//go:build linux

package scenarios

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

// Parts of bwrap's command line. $PWD is the checkout, and descriptor 9 is noSockets.
const (
	readOnlyMachine = `bwrap --ro-bind / / --unshare-pid --unshare-net --proc /proc --dev /dev --die-with-parent `
	// privateTmp keeps the programs under test, which are in /tmp too.
	privateTmp     = `--tmpfs /tmp --ro-bind "$bin" "$bin" `
	openCheckout   = `--bind "$PWD" "$PWD" `
	asAnotherID    = `--unshare-user --uid 1234 --gid 1234 `
	withoutSockets = `--seccomp 9 `
)

// noSockets is a seccomp filter that fails every connect.
func noSockets() string {
	filter, _ := binary.Append(nil, binary.NativeEndian, []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CONNECT, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	})
	return string(filter)
}

// sandboxed opens a shell of agent A's in a sandbox.
func sandboxed(w *mounttest.Workspace, sandbox string) *mounttest.Shell {
	w.T.Helper()
	mounttest.Need(w.T, "bwrap")
	w.Write("../filter", noSockets())
	return w.Shell("DSHFS_ACTOR=A", "bash", "-c", `bin=$(dirname "$(command -v dshfs)"); exec `+sandbox+` bash 9<../filter`)
}

func TestA5CommandsWorkInSandboxes(t *testing.T) {
	t.Parallel()
	for name, sandbox := range map[string]string{
		"private tmp":       privateTmp,
		"another uid":       privateTmp + asAnotherID,
		"no sockets":        `--bind /tmp /tmp ` + withoutSockets,
		"only the checkout": `--remount-ro /dev ` + withoutSockets,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var long strings.Builder // of many frames
			for i := range 40_000 {
				fmt.Fprintln(&long, "line", i)
			}
			w := mounted(t, files{"f": "one\n", "g": "one\n", "h": "one\n", "long": long.String()})
			a := sandboxed(w, readOnlyMachine+sandbox+openCheckout)
			a.Must("cat f")
			w.Agent("B").Must("sed -i s/one/theirs/ f; sed -i 1d long")
			a.Refused("echo mine > f")
			contains(t, a.Must("dshfs why"), "+theirs", "Refused: A (bash)")
			a.Must("sed -i s/one/mine/ g h")
			contains(t, a.Must("dshfs diff --by me"), "+mine")
			contains(t, a.Must("dshfs log f"), "B")
			contains(t, a.Must("dshfs blame f"), "B")
			contains(t, a.Must("dshfs status"), "guarded")
			a.Must("dshfs show long@1 | cmp - <(git show HEAD:long)")
			contains(t, a.Must("dshfs view -- cat f g"), "one\nmine\n")
			a.Must("dshfs undo --by me h")
			a.Must("dshfs commit --by me -m mine --check 'grep mine g'")
			equal(t, w.Must("git show HEAD:f HEAD:g HEAD:h; git status --short"), "one\nmine\none\n M f\n M long\n")
		})
	}
}

func TestA5SandboxedCommandsNameWhatIsForbidden(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Agent("A").Must("sed -i s/one/mine/ f")
	fails := func(s *mounttest.Shell, command, cause string) {
		t.Helper()
		if result := s.Run(command); result.Code != 1 || !strings.Contains(result.Output, cause) || strings.Contains(result.Output, "unmount") {
			t.Errorf("%s: exit code %d, want %q in:\n%s", command, result.Code, cause, result.Output)
		}
	}
	likeCodex := sandboxed(w, readOnlyMachine+privateTmp+openCheckout+`--ro-bind "$PWD/.git" "$PWD/.git"`)
	fails(likeCodex, "dshfs commit --by me -m mine", ".git is read-only")
	contains(t, likeCodex.Must("dshfs view -- cat f"), "mine")

	// The socket is in reach of the first, and gives it no more than the mount does.
	for _, sandbox := range []string{"", withoutSockets} {
		readOnly := sandboxed(w, readOnlyMachine+"--remount-ro /dev "+sandbox)
		contains(t, readOnly.Must("dshfs why; dshfs log; dshfs blame f; dshfs status; dshfs diff --by me"), "+mine")
		for _, command := range []string{"undo --by me", "restore f", "allow f"} {
			fails(readOnly, "dshfs "+command, "sandbox forbids writing")
		}
		fails(readOnly, "dshfs view -- true", "no folder to keep a view in")
	}
	w.Has("f", "mine\n")
}

func TestA5SandboxesOfAnOrdinaryUserAndOfOthers(t *testing.T) {
	t.Parallel()
	need(t, "bwrap", "python3")
	w := mounttest.Repo(t, files{"f": "one\n"})
	// The last line sends TunnelOpen, as a client that skips its own checks would.
	output := privateMachine(t, w, `chown -R 65534:65534 $repo
echo user_allow_other > $repo/../fuse.conf; mount --bind $repo/../fuse.conf /etc/fuse.conf
as 65534 dshfs mount --allow-other .
as 65534 unshare --map-root-user dshfs run --as A -- sed -i s/one/two/ f
as 65534 unshare --map-root-user dshfs diff --by A
fails as 65533 dshfs log
fails as 65533 unshare --map-user 65534 dshfs log
fails as 0 dshfs log
fails as 65533 python3 -c 'import fcntl, os; fcntl.ioctl(os.open(".", 0), 0xfe80d501, bytearray(16000))'`)
	contains(t, output, "+two", "Permission denied")
	equal(t, strings.Count(output, "mounted by another user"), 3)
}

func TestA5IdleAndKilledCallersHoldNothing(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	a := sandboxed(w, "env -C / "+readOnlyMachine+privateTmp+`--setenv repo "$PWD"`)
	sockets := func() string {
		return w.Must(fmt.Sprintf("ls -l /proc/%d/fd | grep -c socket: || true", w.PID()))
	}
	w.Must("sed -i s/one/two/ f")
	watch := `dshfs watch -n 1 "$repo" > /tmp/seen & until [ -s /tmp/seen ]; do sleep 0.01; done; rm /tmp/seen`
	a.Must(watch)
	a.Must("kill -9 $!; wait")
	mounttest.Eventually(t, "only the listener is left", func() bool { return sockets() == "1\n" })
	a.Must(watch)
	w.Unmount()
}

func TestA5WithoutAMount(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n"})
	w.Must("dshfs init")
	sandbox := readOnlyMachine + privateTmp + asAnotherID + withoutSockets
	a := sandboxed(w, sandbox+openCheckout)
	a.Must("dshfs write f --if-version $(dshfs stat f) <<< mine")
	contains(t, a.Must("dshfs why; dshfs log; dshfs blame f; dshfs status; dshfs diff --by me"), "+mine")
	contains(t, a.Must("dshfs view -- cat f"), "mine")
	if result := sandboxed(w, sandbox).Run("dshfs log"); result.Code != 0 {
		contains(t, result.Output, "read-only file system")
	}

	// Each side has a /tmp of its own, so no lock there would keep them apart.
	w.Terminal().Must("exec 9< .dshfs/locks/key-*.lock; flock 9")
	equal(t, a.Run("timeout 1 dshfs write f --if-version $(dshfs stat f) <<< early").Code, 124)
	w.Has("f", "mine\n")
}

func TestViewOfASubagentHasItsSessionsWork(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n", "g": "one\n"})
	w.Agent("A").Must("sed -i s/one/parent/ f")
	place, _ := workspace.MountAt(w.Dir)
	ws := workspace.Open(place, identity.Label{Actor: "A/1"})
	defer ws.Close()
	_, err := ws.Apply(t.Context(), workspace.Write{Path: "g", Content: []byte("child\n"), Intent: guard.Overwrite()})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, w.Must("dshfs view --by A/1 -- cat f g 2>/dev/null"), "one\nchild\n")
	equal(t, w.Must("dshfs view --by A -- cat f g 2>/dev/null"), "parent\nchild\n")
	// What a hook fixes is written back under the subagent's name.
	w.Must(`printf '#!/bin/sh\necho fixed >> g; git add g\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit`)
	w.Must("dshfs commit --by A/1 -m child")
	equal(t, w.Must("git show HEAD:g; git status --short"), "child\nfixed\n M f\n")
}

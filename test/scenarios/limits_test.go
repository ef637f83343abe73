//go:build linux

package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

// capped mounts a workspace whose daemon dies if it asks for much memory.
func capped(t *testing.T, start files) *mounttest.Workspace {
	w := mounted(t, start)
	if !mounttest.Race {
		check(t, unix.Prlimit(w.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: 1 << 30, Max: 1 << 30}, nil))
	}
	return w
}

func TestHugeFileIsGuardedButNotKeptWhenChangedInPlace(t *testing.T) {
	t.Parallel()
	w := capped(t, nil)
	stale := w.Terminal()
	stale.Must("truncate -s 20G huge; head -c 1 huge")
	w.Agent("A").Must("echo more >> huge")
	stale.Refused("echo x > huge")
	contains(t, w.Must("dshfs why; dshfs log -p huge; dshfs blame huge; echo x 1<> huge; dshfs status"),
		"A (bash)", "was not kept", "too large for their content to be kept: huge")
}

func TestMillionsOfLinesAreKeptButNotCompared(t *testing.T) {
	t.Parallel()
	w := capped(t, nil)
	stale, a := w.Terminal(), w.Agent("A")
	stale.Must("yes '' | head -c 16000000 > f; cp f ../old; cat f > /dev/null")
	a.Refused("echo unread > f")
	a.Must("{ echo by A; cat f; } > ../new; cp ../new f")
	stale.Refused("echo x > f")
	contains(t, w.Must("dshfs blame f; dshfs log -p f; dshfs diff --by A; dshfs why"), "too large to compare", "A (cp)")
	w.Must("dshfs undo --by A; cmp f ../old")
}

func TestIgnoredFileIsKeptUpToItsLimitWhenOverwritten(t *testing.T) {
	t.Parallel()
	w := capped(t, files{".gitignore": "*.env\n"})
	w.Must("head -c 256K /dev/zero > at.env; head -c 257K /dev/zero > over.env; cp *.env ..; truncate -s 1 *.env")
	w.Must("dshfs show at.env | cmp - ../at.env && ! dshfs show over.env | cmp - ../over.env")
}

func TestHistoryStaysWithinItsBudget(t *testing.T) {
	t.Parallel()
	w := capped(t, files{".dshfs.yaml": "history: {max_size: 1MiB}\n"})
	w.Must("for i in $(seq 200); do cp f ../old; head -c 20K /dev/urandom > f; done; dshfs show f | cmp - ../old")
	w.Unmount()
	var size int
	_, _ = fmt.Sscan(w.Must("du -sb .dshfs/history"), &size)
	if size > 1<<20+64<<10 || size < 1<<19 {
		t.Fatalf("history has %d bytes", size)
	}
}

func TestOddIgnoreFilesHoldNothingUp(t *testing.T) {
	t.Parallel()
	w := capped(t, files{
		"stars/.gitignore": strings.Repeat("*a", 20) + "*b\n" + strings.Repeat("**/a/", 20) + "b\n",
		"huge/.gitignore":  "*.log\n" + strings.Repeat("#\n", 3<<20) + "!f.log\n",
		"huge/f.log":       "one\n",
	})
	w.Must(`timeout -s KILL 60 bash -ec 'deep=stars/$(printf a/%.0s {1..60}); mkdir -p $deep pipes; touch $deep/$(printf a%.0s {1..200})
		mkfifo pipes/.gitignore pipes/.git; echo x > pipes/f; echo y | dshfs run --as A -- tee -a pipes/f; dshfs blame pipes/f'`)
	stillGuarded(w, "huge/f.log")
}

func TestOtherUsersGetNoHistory(t *testing.T) {
	t.Parallel()
	for name, mount := range map[string]string{"unmounted": "", "mounted": "dshfs mount $repo $HOME", "for others": "dshfs mount --allow-other $repo $HOME"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// A copy or a checkout can have left the state folder open to all.
			w := mounttest.Repo(t, files{"f": "confidential\n"})
			output := privateMachine(t, w, `umask 0; mkdir $repo/.dshfs; `+mount+`
				as 0 bash -c 'v=$(dshfs stat f); dshfs write f --if-version $v <<< public
					dshfs write f --if-version $v <<< confidential' > /dev/null 2>&1 || true
				as 65534 find .dshfs -type f -readable -printf 'readable: %p\n' 2> /dev/null || true
				for command in 'log -p' 'show f' conflicts 'why f' 'restore f' 'allow f'; do
					as 65534 dshfs $command 2>&1 || true; as 65534 env -C $HOME dshfs $command 2>&1 || true
				done
				if socket=$(getfattr --only-values -n user.dshfs.socket $HOME 2> /dev/null); then
					fails as 65534 python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' $socket
					fails as 65534 ls $HOME/.dshfs
				fi
				as 0 dshfs show f | tr a-z A-Z`)
			contains(t, output, "CONFIDENTIAL")
			if strings.Contains(output, "readable") || strings.Contains(output, "confidential") {
				t.Fatal(output)
			}
		})
	}
}

func TestJournalCannotRestoreOutsideTheWorkspace(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"folder/f": "one\n"})
	w.Must("mkdir folder/inner; rm -r folder")
	w.Unmount()
	journal := strings.TrimSpace(w.Must("ls .dshfs/history/*.journal"))
	w.Write(journal, string(resealed([]byte(strings.ReplaceAll(w.Read(journal), "folder/inner", "../outside")))))
	w.Must("dshfs restore; ! [ -e ../outside ]")
	w.Has("folder/f", "one\n")
}

//go:build linux

package scenarios

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

const smallBudget = "history: {max_size: 4MiB, max_file: 1MiB}\n"

// bringBackKept restores what the last change of a mounted file replaced, however large.
func bringBackKept(t *testing.T, w *mounttest.Workspace, path string) {
	t.Helper()
	place, _ := workspace.Locate(w.Dir)
	ws := workspace.Open(place, identity.Label{})
	defer ws.Close()
	entries, err := workspace.Log.Do(ws, report.LogQuery{Path: path, Limit: 1})
	check(t, err)
	before := entries[0].Before
	_, err = ws.ApplyKept(context.Background(), workspace.Write{Path: path, Mode: before.Mode, Intent: guard.Overwrite()}, before)
	check(t, err)
}

func TestK1ChurnDoesNotEvictADeletedNote(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{".dshfs.yaml": smallBudget})
	w.Must("head -c 100K /dev/urandom > note; cp note ..")
	a := w.Agent("A")
	a.Must("dshfs allow note; rm note")
	a.Must("for i in $(seq 100); do head -c 200K /dev/urandom > churn; done")
	a.Close()
	w.Unmount()
	w.Must("dshfs restore note && cmp note ../note && [ $(du -sb .dshfs/history | cut -f 1) -le $((4 << 20)) ]")
}

func TestWhatGitHasIsDroppedUnannounced(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{".dshfs.yaml": smallBudget})
	w.Must(`add() { for i in $(seq 5); do head -c 600K /dev/urandom > $1$i; done; git add -A; git commit -qm $1; }
		add main; git switch -qc other; add other`)
	w.Mount().Must("git switch -q main; rm main*")
	w.Unmount()
	history := decode[struct{ History map[string]any }](t, w.Must("dshfs status --json")).History
	if history["droppedCount"] != 0.0 || history["overBudget"] != nil || history["bytes"].(float64) > 4<<20 {
		t.Fatal(history)
	}
}

func TestK2LargeFileIsKeptWhenItLeavesItsPath(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"removed":        "rm big",
		"renamed over":   "echo new > t; mv t big",
		"truncated":      "echo new > big",
		"still open":     "exec 3<> big; rm big; echo later >&3",
		"linked":         "ln big other; rm big; echo later 1<> other",
		"ignored by git": "echo big > .gitignore; git clean -fdxq -e '!.gitignore' big",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := mounttest.Repo(t, files{".dshfs.yaml": smallBudget})
			w.Must("head -c 9M /dev/urandom > big; chmod 640 big; cp big ..")
			w.Mount().Must(script)
			mounttest.Eventually(t, "the excess is announced", func() bool {
				return strings.Contains(w.Must("dshfs status"), "too much for the budget")
			})
			bringBackKept(t, w, "big")
			equal(t, w.Must("cmp big ../big; stat -c %a big"), "640\n")
		})
	}
}

func TestK2RemovedRepositoryCanBeRestored(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Must("echo two > f; git commit -qam unpushed; git gc -q; git branch other")
	const look = "git fsck; git log --all --format='%H %s %D'; git status --porcelain"
	before := w.Must(look)
	noRecords := w.Must("dshfs log")
	if strings.Contains(noRecords, ".git") {
		t.Fatal(noRecords)
	}
	w.Agent("A").Must("rm -rf .git")
	w.Must("dshfs restore .git")
	equal(t, w.Must(look), before)
}

func TestK3FullDiskCanBeEmptied(t *testing.T) {
	t.Parallel()
	need(t, "mkfs.ext4")
	for name, disk := range map[string]string{
		"tmpfs": "mount -t tmpfs -o size=16m small $repo",
		"ext4":  "truncate -s 24M $repo/../image; mkfs.ext4 -q -m 0 $repo/../image; mount -o loop $repo/../image $repo",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			contains(t, privateMachine(t, mounttest.Folder(t, nil), disk+`
				cd $repo; git init -q --template=; echo 'history: {max_file: 5MiB}' > .dshfs.yaml
				echo filler/ > .gitignore; mkdir filler
				head -c 4M /dev/urandom > read; head -c 6M /dev/urandom > unread; echo my note > note; echo small > small
				dshfs mount $repo; cd $repo; rm note
				for removed in "small read" unread; do
					sync -f .; cat /dev/zero >> filler/f || true
					rm $removed
					timeout 20 bash -c 'until [ $(($(stat -fc "%a * %S" .))) -gt 3500000 ]; do sleep 0.05; done'
				done
				dshfs show note; dshfs status`), "my note\n", "read")
		})
	}
}

func TestK4CopyOfTheCheckoutHoldsNoSecret(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{".gitignore": ".env\n", ".dshfs.yaml": smallBudget})
	w.Must("echo KEY=hunter1 > .env; echo KEY=hunter2 > .env; yes hunter3 | head -c 2M > dump; rm dump")
	w.Unmount()
	w.Must(`mkdir ../copy ../stranger; tar c --exclude=.env --exclude=.git . | tar x -C ../copy
		cd ../copy && [ -d .dshfs ] && ! grep -r hunter . && ! HOME=$PWD/../stranger dshfs show .env`)
	w.Must("git clean -fdxq -e .env")
	equal(t, w.Must("mv $PWD ../moved; cd ../moved; dshfs show .env; mv ../moved ../repo"), "KEY=hunter1\n")

	w.Mount()
	equal(t, w.Run("dshfs forget .env").Code, 2)
	screen := w.Screen("bash -c 'dshfs forget .env; dshfs forget .env'")
	screen.Wait("Erase?")
	screen.Keys("n", "Enter")
	screen.Wait("nothing was erased")
	equal(t, w.Must("dshfs show .env"), "KEY=hunter1\n")
	screen.Keys("y", "Enter")
	screen.WaitExit()
	w.Must("! dshfs show .env && ! dshfs log -p | grep hunter1")
	w.Has(".env", "KEY=hunter2\n")
}

func TestSandboxReadsAnUnmountedHistory(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Must("echo two > f")
	w.Unmount()
	equal(t, privateMachine(t, w, `for dir in $HOME $repo/.git; do mount --bind -o ro $dir $dir; done
		cd $repo; dshfs show f`), "one\n")
}

func TestK5ConflictGoesWhenItsRetryLands(t *testing.T) {
	t.Parallel()
	writers := count("DSHFS_WRITERS", 8)
	for _, mount := range []bool{true, false} {
		w := mounttest.Repo(t, files{"f": "start\n"})
		if mount {
			w.Mount()
		}
		w.Must(`! dshfs write f --if-absent <<< 'never tried again'
			for i in $(seq $1); do
				(v=$(dshfs stat f); text=$(cat f); sleep 0.2
				until dshfs write f --if-version $v <<< "$text"$'\n'"line $i"; do v=$(dshfs stat f); text=$(cat f); done) &
			done &> /dev/null; wait`, fmt.Sprint(writers))
		equal(t, strings.Count(w.Read("f"), "line"), writers)
		status := decode[struct {
			Conflicts int
			History   struct{ Bytes int }
		}](t, w.Must("dshfs status --json"))
		equal(t, status.Conflicts, 1)
		contains(t, w.Must("dshfs conflicts"), "+never tried again")
		if !mount {
			equal(t, fmt.Sprintln(status.History.Bytes), w.Must("find .dshfs -type f -exec cat {} + | wc -c"))
		}
	}
}

// It has 100,000 files if DSHFS_LARGE_FOLDER is set, and otherwise fewer but larger ones, whose content must not be held.
func TestK10FolderIsRenamedInLittleMemory(t *testing.T) {
	t.Parallel()
	count, size, limit := 1500, 60<<10, 80
	if os.Getenv("DSHFS_LARGE_FOLDER") != "" {
		count, size, limit = 100_000, 100, 250
	}
	w := mounttest.Repo(t, nil)
	for i := range count {
		w.Write(fmt.Sprintf("from/%d/file%d", i/1000, i), fmt.Sprintf("%*d", size, i))
	}
	w.Mount().Must("mv from to")
	contains(t, w.Must("dshfs log to/1/file1499"), "renamed")
	var peak int
	_, _ = fmt.Sscan(w.Must("awk '/VmHWM/ { print $2 }' /proc/$1/status", fmt.Sprint(w.PID())), &peak)
	t.Log("peak", peak>>10, "MiB")
	if !mounttest.Race && (peak == 0 || peak>>10 > limit) {
		t.Error("that is over", limit)
	}
}

// The disk fails for good at one step after another, which leaves what a kill there would.
func TestMigrationSurvivesAFaultAtEachStep(t *testing.T) {
	t.Parallel()
	needRoot(t)
	w := mounttest.Folder(t, nil)
	check(t, os.CopyFS(w.Path("../released"), os.DirFS("testdata/format-1")))
	shell := w.Shell("-C", "/", "bash")
	defer shell.Close()
	disk := onBadDisk(w)
	for n := 0; ; n++ {
		shell.Must(fmt.Sprintf(`mkdir %s/%d; cd $_; cp -r ../../released/* .; mv state .dshfs
			echo 'history: {max_age: 36500d}' > .dshfs.yaml`, w.Dir, n))
		disk.arm(fault{errno: syscall.EIO, lasts: true}, n)
		shell.Run("dshfs status")
		struck := disk.repair()
		shown := shell.Must("dshfs show f@3; dshfs show moved; dshfs show f@44971051 | grep refused")
		equal(t, shown, numberedLines(9)+"new\nrefused\n")
		shell.Must("! grep -r 'line [0-9]' .dshfs && cd /")
		if struck == "" {
			t.Log(n, "steps")
			return
		}
	}
}

//go:build linux

package scenarios

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/dshfs/dshfs/internal/guard/view"
	"github.com/dshfs/dshfs/test/support/mounttest"
)

// noNamespaces runs a command as root without the capabilities for a mount or a user namespace, as in a container.
const noNamespaces = "setpriv --bounding-set=-sys_admin,-setfcap "

const elsewhere = "dshfs: this view is at another path"

// inBothPlaces runs a test with views at the checkout's path, and at another. dshfs is the command to run them with.
func inBothPlaces(t *testing.T, test func(t *testing.T, dshfs string)) {
	t.Parallel()
	t.Run("same path", func(t *testing.T) {
		t.Parallel()
		test(t, "dshfs")
	})
	t.Run("another path", func(t *testing.T) {
		t.Parallel()
		needRoot(t)
		test(t, noNamespaces+"dshfs")
	})
}

// viewed returns a view's output. It checks that this starts with the notice of another path, if and only if that is due.
func viewed(t *testing.T, dshfs, output string) string {
	t.Helper()
	equal(t, strings.HasPrefix(output, elsewhere), dshfs != "dshfs")
	if dshfs != "dshfs" {
		_, output, _ = strings.Cut(output, "\n")
	}
	return output
}

// onceAs runs a script as an agent, and leaves no shell that would keep the mount busy.
func onceAs(w *mounttest.Workspace, name, script string) string {
	w.T.Helper()
	return w.Must(`dshfs run --as "$1" -- bash -c "$2"`, name, script)
}

// busyCheckout has work by A, B and the user, and ignored files both small and large.
func busyCheckout(t *testing.T) *mounttest.Workspace {
	w := mounttest.Repo(t, files{
		".gitignore": ".env\ndeps/\ndist/\n*.db\n", "f": numberedLines(9), "old/gone": "gone\n", "src/kept": "kept\n",
		".env": "SECRET=1\n", "dist/out": "built\n",
	})
	w.Must("mkdir deps; for i in {1..300}; do echo dep > deps/$i; done; truncate -s 9M big.db")
	w.Mount()
	onceAs(w, "A", "sed -i s/1/A/ f; rm -r old; echo by A > src/a; ln -s kept src/link")
	onceAs(w, "B", "sed -i s/9/B/ f; echo by B > src/b; rm src/kept")
	w.Must("echo by U > u")
	return w
}

const allFilesAndSums = `find . -name .dshfs -prune -o -type f -exec cksum {} + -o -print | sort`

func TestViewShowsOneActorsWork(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, dshfs string) {
		w := busyCheckout(t)
		const look = ` -- sh -c 'echo * src/*; grep -v "[0-9]" f; cat .env deps/300 dist/out; git status --short; git log --format=%s'`
		const ignored = "SECRET=1\ndep\nbuilt\n"
		ofA := "big.db deps dist f src src/a src/kept src/link\nline A\n" + ignored +
			" M f\n D old/gone\n?? src/a\n?? src/link\nstart\n"
		equal(t, viewed(t, dshfs, onceAs(w, "A", dshfs+" view"+look)), ofA)
		equal(t, viewed(t, dshfs, w.Must(dshfs+" view"+look)),
			"big.db deps dist f old src u src/kept\n"+ignored+"?? u\nstart\n")
		equal(t, viewed(t, dshfs, w.Must(dshfs+" view --head"+look)), "big.db deps dist f old src src/kept\n"+ignored+"start\n")
		w.Unmount()
		equal(t, viewed(t, dshfs, w.Must(dshfs+" view --by A"+look)), ofA)
		where := viewed(t, dshfs, w.Must("cd src; "+dshfs+" view --by A -- pwd -P"))
		equal(t, where == w.Path("src")+"\n", dshfs == "dshfs")
		contains(t, where, "/src\n")
	})
}

func TestViewDiscardsEveryWrite(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, dshfs string) {
		w := busyCheckout(t)
		before := w.Must(allFilesAndSums)
		const look = ` view --by A -- sh -c 'git log --oneline; ` + allFilesAndSums + ` | grep -v "\.git/"'`
		fresh := w.Must(dshfs + look)
		output := w.Must(dshfs+` view --by A -- sh -ec "$1"`, `echo x >> f; touch .gitignore; rm -r src; mkdir src; echo x > new
			echo x > .env; echo x > deps/1; rm deps/2; echo x > deps/new; rm -r dist; echo x >> big.db
			git add -A; git commit -qm inside; git tag inside; git config user.name inside; echo x > "$PWD/absolute"`)
		equal(t, viewed(t, dshfs, output),
			"dshfs: discarded the command's changes to f, src/a, src/kept, src/link: to keep them, run it outside the view\n")
		equal(t, w.Must(allFilesAndSums), before)
		equal(t, w.Must(dshfs+look), fresh)
	})
}

func TestViewsStandStillSideBySide(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, dshfs string) {
		w := busyCheckout(t)
		const look = "git rev-parse HEAD; cat f src/* .env; ls . src"
		a, b := w.Shell("sh", "-c", dshfs+" view --by A -- bash"), w.Shell("sh", "-c", dshfs+" view --by B -- bash")
		ofA, ofB := a.Must(look), b.Must(look)
		contains(t, ofA, "line A", "line 9")
		contains(t, ofB, "line 1", "line B")
		onceAs(w, "A", "cat f src/a; echo later >> f; echo later > src/a; echo later > src/new; echo later >> .env")
		w.Must("git add -A; git commit -qm later")
		contains(t, w.Must(dshfs+" view --head -- cat src/new"), "later\n")
		equal(t, a.Must(look), ofA)
		equal(t, b.Must(look), ofB)
	})
}

func TestViewPassesStdioSignalsAndTheExitCode(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, dshfs string) {
		w := mounttest.Repo(t, files{"f": "one\n"})
		run := dshfs + " view --head -- "
		result := w.Run("echo in | " + run + `sh -c 'cat; echo err >&2; echo three >&3; exit 7' > ../out 2> ../err 3> ../three`)
		equal(t, result, mounttest.Result{Code: 7})
		equal(t, w.Read("../out")+viewed(t, dshfs, w.Read("../err"))+w.Read("../three"), "in\nerr\nthree\n")
		equal(t, w.Run(run+"no-such-program").Code, 127)
		equal(t, w.Run(run+"./f").Code, 126)

		signalled := func(script string, signal syscall.Signal) syscall.WaitStatus {
			os.Remove(w.Home + "/ready")
			cmd := w.Command("sh", "-c", "exec "+run+`sh -c "$0"`,
				script+"; echo $$ > ~/pid; touch ~/ready; while sleep 0.01; do :; done")
			check(t, cmd.Start())
			mounttest.Eventually(t, "the command runs", func() bool { return w.Run("test -e ~/ready").Code == 0 })
			check(t, cmd.Process.Signal(signal))
			_ = cmd.Wait()
			mounttest.Eventually(t, "the command ends", func() bool {
				return w.Run("grep -q '^State:.[^Z]' /proc/$(< ~/pid)/status").Code != 0
			})
			return cmd.ProcessState.Sys().(syscall.WaitStatus)
		}
		equal(t, signalled("trap 'exit 5' INT", syscall.SIGINT).ExitStatus(), 5)
		equal(t, signalled("true", syscall.SIGTERM).Signal(), syscall.SIGTERM)
		equal(t, signalled("true", syscall.SIGKILL).Signal(), syscall.SIGKILL)
		w.Must(run + "true")
		equal(t, w.Must("find ~/.cache -name '*-run-*'"), "") // what the killed one left is gone
	})
}

func TestViewPassesCtrlCOnce(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, nil)
	// The USR1 takes the way that a second SIGINT would, and so comes after it.
	cmd := w.Command("dshfs", "view", "--head", "--", "python3", "-c", `if True:
		import os, signal as s, sys
		s.pthread_sigmask(s.SIG_BLOCK, [s.SIGINT, s.SIGUSR1])
		os.kill(os.getppid(), s.SIGSTOP)
		open(os.environ["HOME"] + "/ready", "w")
		s.sigwait([s.SIGINT])
		os.kill(os.getppid(), s.SIGCONT)
		for _ in range(3):
			os.kill(os.getppid(), s.SIGUSR1)
			s.sigwait([s.SIGUSR1])
		sys.exit(2 if s.SIGINT in s.sigpending() else 0)`)
	terminal, err := pty.Start(cmd)
	check(t, err)
	defer terminal.Close()
	mounttest.Eventually(t, "the command runs", func() bool { return w.Run("test -e ~/ready").Code == 0 })
	fmt.Fprint(terminal, "\x03")
	check(t, cmd.Wait())
}

func TestViewThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	onceAs(w, "A", "sed -i s/one/two/ f; mkdir new; echo x > new/x")
	onceAs(w, "B", "sed -i s/two/three/ f")
	for script, cause := range map[string]string{
		"dshfs view --by nobody":    `nobody named "nobody"`,
		"dshfs view --by B":         "B's lines cannot be separated in f",
		"cd new; dshfs view --head": "the view has no folder",
		"cd /; dshfs view --head":   "needs a git repository",
	} {
		result := w.Run(script + " -- touch ~/ran")
		contains(t, result.Output, cause)
		equal(t, strings.Count(result.Output, "\n"), 1)
		equal(t, result.Code, 1)
	}
	w.Must("test ! -e ~/ran")
	dirty(w, " M f\n?? new/\n")
}

func TestViewOfAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n", "gone": "one\n", ".gitignore": "deps\n.env\n", ".env": "SECRET=1\n"})
	output := privateMachine(t, w, `mkdir $repo/deps; touch $repo/deps/{1..300}; chown -R 65534:65534 $repo ~
as 65534 dshfs mount .
as 65534 dshfs run --as A -- sh -c 'echo A >> f; rm gone'
as 65534 dshfs run --as B -- sh -c 'echo B > b'
as 65534 dshfs view --by A -- sh -ec 'pwd; id -u; grep CapEff /proc/self/status; echo *; cat .env
	echo x > deps/1; echo x > f; chmod 0 deps'
as 65534 sh -c 'printf "#!/bin/sh\necho fixed >> b; git add b" > .git/hooks/pre-commit; chmod +x .git/hooks/*'
as 65534 dshfs commit --by B -m own --check 'grep fixed b' > /dev/null
as 65534 cat f deps/1 b
find ~/.cache -name '*-run-*'
fails setpriv --reuid 65533 ls ~/.cache/dshfs/views/v1 > /dev/null
as 65534 env -C / dshfs unmount $repo`)
	contains(t, output, w.Dir+"\n65534\nCapEff:\t0000000000000000\ndeps f\nSECRET=1\n"+
		"dshfs: discarded the command's changes to f: to keep them, run it outside the view\none\nA\nB\nfixed\n")
	equal(t, strings.Contains(output, "-run-"), false)
}

func TestViewFollowsTheRepositorysShape(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, dshfs string) {
		w := mounttest.Repo(t, files{"f": "one\n", "d/f": "one\n", "part/f": "one\n", "linked/a": "", "linked/b": ""})
		w.Must(`set -e; git init -q ../lib; echo lib > ../lib/l; git -C ../lib add l; git -C ../lib commit -qm lib
			git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib
			git worktree add -q --detach '../odd, name:1'; git init -q ../unborn`)
		const look = ` -- sh -c 'git status --short; cat "$0"' `
		equal(t, viewed(t, dshfs, w.Must(dshfs+" view --head"+look+"lib/l")), "lib\n")
		equal(t, viewed(t, dshfs, w.Must("cd ../odd*; echo two > f; "+dshfs+" view --head"+look+"f")), "one\n")
		equal(t, viewed(t, dshfs, w.Must("cd ../unborn; echo x > x; "+dshfs+" view --head -- ls")), "")

		w.Mount()
		onceAs(w, "A", "rm -r d f; echo file > d; mkdir f; echo deep > f/g")
		onceAs(w, "B", "rm linked/b")
		onceAs(w, "A", "rm -r linked; mkdir ~/target; ln -s ~/target linked")
		equal(t, viewed(t, dshfs, w.Must(dshfs+" view --by A -- cat d f/g; ls -A ~/target")), "file\ndeep\n")
		w.Unmount()

		w.Dir += "/part" // a workspace below the top of its repository
		w.Mount()
		onceAs(w, "C", "echo by C >> f")
		equal(t, viewed(t, dshfs, w.Must(dshfs+" view --by C -- cat f ../f")), "one\nby C\none\n")
	})
}

func TestViewsKeepLittleOnDisk(t *testing.T) {
	w := mounttest.Repo(t, files{"f": strings.Repeat("x", 1<<20)})
	t.Setenv("XDG_CACHE_HOME", w.Home+"/.cache")
	equal(t, view.UsageOf(w.Dir), view.Usage{})
	w.Must(`for i in 1 2 3; do echo $i > g; git add g; git commit -qm $i; dshfs view --head -- grep -q $i g || exit; done`)
	usage := view.UsageOf(w.Dir)
	equal(t, usage.Count, 1)
	equal(t, usage.Bytes>>20, 1)

	// Other checkouts' trees: two that were just used, one too large, one that fits, and one too old.
	w.Must(`cd ~/.cache/dshfs/views/v1
		tree() { mkdir 00-base-$1; echo -n $2 > 00-base-$1/size; touch -d "$3" 00-base-$1; }
		tree recent 1 '1 min ago'; tree large $1 '1 hour ago'
		tree small 1 '2 hours ago'; tree old 1 '8 days ago'`, fmt.Sprint(view.MaxBytes))
	equal(t, w.Must("dshfs view --head -- true; cd ~/.cache/dshfs/views/v1; echo 00-*"), "00-base-recent 00-base-small\n")
}

//go:build linux

package scenarios

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestBadInputGetsOneLineAndChangesNothing(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{
		"f": "one\n", "d/g": "", "../other/f": "", "../third/f": "",
		"../broken/.dshfs.yaml": "ignore:\r\n  - build/\r\n\r\nprotect:\r\n  - x\r\n", "../later/.dshfs/format": "3\n",
	})
	busy := w.Terminal()
	const look = "cd ..; find . -name .git -prune -o -print | sort; cat repo/f; grep -c \"$PWD\" /proc/mounts"
	w.Must("touch ../later/.dshfs/lock")
	before := w.Must(look)
	for command, want := range map[string]struct {
		code int
		says string
	}{
		"mount f":                          {1, "not a folder"},
		"mount ../missing":                 {1, "does not exist"},
		"mount .":                          {1, "already mounted"},
		"mount d":                          {1, "already mounted"},
		"mount ..":                         {1, "already mounted, inside"},
		"mount ../other ../third":          {1, "not empty"},
		"mount ../broken":                  {1, ".dshfs.yaml: line 4: unknown key protect"},
		"mount ../later":                   {1, "upgrade dshfs"},
		"mount":                            {2, "dshfs mount --help"},
		"mount ../other --strict --merge":  {2, "strict"},
		"unmount .":                        {1, "bash (pid " + strings.TrimSpace(busy.Must("echo $$"))},
		"unmount ../other":                 {1, "not mounted"},
		"write f --if-version 1:2:3":       {2, "malformed version"},
		"write f --if-version ''":          {2, "malformed version"},
		"write f":                          {2, "if-version"},
		"write d --if-absent":              {1, "FS_NOT_REGULAR_FILE"},
		"write f/x --if-absent":            {1, "FS_NOT_FOUND"},
		"write new --if-version 0:0:0:0:0": {3, "FS_STALE_VERSION"},
		"write f --if-absent":              {3, "FS_NOT_OBSERVED"},
		"stat missing":                     {1, "FS_NOT_FOUND"},
		"run --as 'a b' -- true":           {2, "bad actor name"},
		"run -- true":                      {2, `"as"`},
		"run --as A -- no-such-program":    {127, "command not found"},
		"show f@3":                         {1, "0 earlier versions"},
		"restore missing":                  {1, "history has nothing"},
		"restore --command 12345678":       {1, "no command"},
		"status ../other":                  {1, "dshfs mount"},
		"setup notepad":                    {2, "notepad"},
		"log --color=sometimes":            {2, "auto, always or never"},
		"frobnicate":                       {2, "unknown command"},
	} {
		result := w.Run("exec dshfs " + command + " < /dev/null")
		if result.Code != want.code || !strings.Contains(result.Output, want.says) || strings.Count(result.Output, "\n") != 1 {
			t.Errorf("dshfs %s: exit code %d, want %d and %q on one line:\n%s", command, result.Code, want.code, want.says, result.Output)
		}
	}
	equal(t, w.Must(look), before)
}

func TestRunPassesEverythingThrough(t *testing.T) {
	t.Parallel()
	w := mounted(t, nil)
	equal(t, w.Run(`echo in | dshfs run --as A sh -c 'cat; echo err >&2; exit 7'`), mounttest.Result{Output: "in\nerr\n", Code: 7})
	equal(t, w.Must(`dshfs run --as A -- sh -c 'trap "echo caught; exit" TERM; touch ../up; while :; do sleep 0.01; done' &
		until [ -e ../up ]; do sleep 0.01; done; kill $!; wait $!`), "caught\n")

	// The actor holds through a cleared environment, and for a child that outlives the command.
	w.Must(`dshfs run --as A -- env -i /bin/sh -c 'echo 1 > f'
		dshfs run --as B -- sh -c 'setsid sh -c "sleep 0.1; echo 2 > g; touch ../done" > /dev/null 2>&1 &'
		until [ -e ../done ]; do sleep 0.01; done`)
	contains(t, w.Must("dshfs blame f"), "A (sh)")
	contains(t, w.Must("dshfs blame g"), "B (sh)")

	// One read and one write may each be a run of their own.
	w.Must("echo 3 >> g; dshfs run --as A -- cat g; dshfs run --as A -- sh -c 'printf \"2\\n3\\n4\\n\" > g'")
}

func TestMountElsewhereInTheForeground(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n"})
	mountpoint := w.Path("../mnt")
	shell := w.Terminal()
	shell.Must(`mkdir ../mnt; dshfs mount --foreground . ../mnt > ../out 2>&1 & until grep -q Guarding ../out; do sleep 0.01; done`)
	w.Adopt(mountpoint)
	shell.Must("cat ../mnt/f; dshfs run --as B -- sh -c 'echo two > f'")
	shell.Refused("echo x > ../mnt/f")
	contains(t, w.Must("dshfs why f"), "B (sh)")
	equal(t, w.Must("ls -A ../mnt; ls -A; dshfs stat f"), ".git\nf\n.dshfs\n.git\nf\n"+w.Must("dshfs stat ../mnt/f"))
	equal(t, w.Run("mkdir ../mnt/.dshfs").Code, 1)

	shell.Must("cat ../mnt/f; exec 3> ../mnt/f; echo unfinished >&3; kill $!; wait $!")
	w.Ended()
	w.Has("f", "two\n")
	contains(t, w.Must("dshfs conflicts"), "+unfinished")
}

func TestDeadMountIsClearedEvenWithoutItsWatchdog(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	kill := `kill -9 $(cat /proc/$1/task/*/children) $1; while stat -f "$2" > /dev/null 2>&1; do sleep 0.01; done; `
	for _, command := range []string{"mount", "unmount"} {
		equal(t, w.RunIn("/", kill+`dshfs doctor 2>&1 | grep -q "$2 has died" && dshfs $3 "$2" > /dev/null`, strconv.Itoa(w.PID()), w.Dir, command),
			mounttest.Result{})
		if command == "mount" {
			w.Adopt(w.Dir)
		}
	}
	w.Ended()
	w.Has("f", "one\n")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	w := mounttest.Folder(t, nil)
	output := w.Must("mkdir ../tmp; TMPDIR=$PWD/../tmp dshfs demo; ls -A ../tmp")
	contains(t, output, "With the guard:    200 writes succeeded, 200 lines are there,   0 lost", "FS_STALE_VERSION todo.txt", "bob")
	if !strings.HasSuffix(output, "what is there now.\n") {
		t.Fatal(output)
	}
}

func TestConfiguredPatterns(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{
		".gitignore": "out/\n*.gen\n", "sub/.gitignore": "local\n", ".dshfs.yaml": "\ufeffguard: [out/keep]\r\nignore: [data/]\r\n",
		"out/keep": "1\n", "out/other": "1\n", "out/tracked": "1\n", "data/f": "1\n", "a.gen": "1\n", "sub/local": "1\n", "local": "1\n",
	})
	w.Must("git add -f out/tracked; git commit -qm forced")
	w.Mount()
	isGuarded := func(file string) bool {
		return w.Run(`cat "$1"; setsid -w sh -c 'date +%N > "$0"' "$1"; echo x > "$1"`, file).Code != 0
	}
	for file, want := range map[string]bool{
		"out/keep": true, "out/tracked": true, "local": true,
		"out/other": false, "data/f": false, "a.gen": false, "sub/local": false, ".git/description": false,
	} {
		if isGuarded(file) != want {
			t.Errorf("%s: guarded is %v", file, !want)
		}
	}
	w.Must("echo 1 > new; echo /local > .gitignore; echo new >> .gitignore")
	equal(t, [3]bool{isGuarded("local"), isGuarded("new"), isGuarded("a.gen")}, [3]bool{true, false, true})
}

func TestTerminalOutputIsColouredPagedAndInert(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "one\n"})
	w.Agent("A").Must(`printf '\033]0;title\007two\n' > f`)
	s := w.Screen(`sh -c 'GIT_PAGER="tee ../paged" dshfs diff --by A; echo end; read x'`)
	s.Wait("end")
	contains(t, w.Read("../paged"), "\x1b[32m+^[]0;title^Gtwo\x1b[m")
	w.Must("dshfs diff --by A | git apply -R")
	w.Has("f", "one\n")
}

func TestSetupKeepsTheRestAndCanBeUndone(t *testing.T) {
	t.Parallel()
	const settings = "\ufeff{\r\n\t// mine\r\n\t\"model\": \"x\",\r\n" +
		"\t\"hooks\": {\r\n\t\t\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"bell\"}]}]\r\n\t}\r\n}\r\n"
	w := mounttest.Folder(t, files{"../home/.claude/settings.json": settings,
		"../home/.claude/CLAUDE.md": "Be brief.", "../home/.codex/AGENTS.md": "Be brief.\n"})
	const look = `cd; find . -type f | sort | xargs tail -n +1`
	before := w.Must(look)
	for agent, wiring := range map[string]string{
		"claude": `"dshfs hook claude"`, "codex": `"dshfs hook codex"`, "opencode": `report("opencode"`,
	} {
		contains(t, w.Must(`dshfs setup --dry-run "$1"`, agent), wiring, "dshfs why")
		equal(t, w.Must(look), before)
		w.Must(`dshfs setup "$1"`, agent)
		after := w.Must(look)
		contains(t, after, wiring, "dshfs why", "// mine", `"bell"`)
		equal(t, w.Must(`dshfs setup "$1"`, agent), "Nothing to change.\n")
		if agent == "codex" {
			equal(t, len(decode[struct{ Hooks map[string][]any }](t, w.Read("../home/.codex/hooks.json")).Hooks), 8)
		}
		w.Must(`dshfs setup --remove "$1"`, agent)
		equal(t, w.Must(look), before)
	}
	w.Write("../home/.claude/settings.json", "{\n  \"a\": 1\n  \"b\": 2\n}")
	contains(t, w.Run("dshfs setup claude").Output, "settings.json: line 3", "nothing was changed")
	w.Has("../home/.claude/CLAUDE.md", "Be brief.")
}

func TestMCP(t *testing.T) {
	t.Parallel()
	for _, w := range []*mounttest.Workspace{mounted(t, files{"f": "one\r\n"}), mounttest.Repo(t, files{"f": "one\r\n"})} {
		command := w.Command("dshfs", "run", "--as", "A", "--", "dshfs", "mcp")
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
		check(t, err)
		call := func(tool string, fails bool, arguments map[string]any) string {
			t.Helper()
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
			check(t, err)
			text := result.Content[0].(*mcp.TextContent).Text
			if result.IsError != fails {
				t.Fatalf("%s: %s", tool, text)
			}
			return text
		}
		version := func(text string) string { return decode[struct{ Version string }](t, text).Version }
		v := version(call("read", false, map[string]any{"path": "f"}))
		w.Must("touch f")
		v = version(call("edit", false, map[string]any{"path": "f", "version": v, "old_string": "one", "new_string": "one\ntwo"}))
		w.Has("f", "one\r\ntwo\r\n")
		w.Must("echo three | dshfs run --as B -- dshfs write f --if-version " + v)
		contains(t, call("write", true, map[string]any{"path": "f", "version": v, "content": "x"}), "FS_STALE_VERSION", "by B", "+three")
		contains(t, call("write", true, map[string]any{"path": "f", "content": "x"}), "FS_NOT_OBSERVED")
		call("write", false, map[string]any{"path": "d/new", "content": "new\n"})
		contains(t, call("changes", false, map[string]any{"diffs": true}), "A (dshfs): create d/new", "B (dshfs): write f", "+three")
		check(t, session.Close())
	}
}

// privateMachine runs a script as root in a mount namespace where /dev/fuse is open to everyone.
func privateMachine(t *testing.T, w *mounttest.Workspace, script string) string {
	t.Helper()
	if os.Geteuid() != 0 {
		mounttest.Missing(t, "only root can act as other users")
	}
	need(t, "unshare", "setpriv", "fusermount3")
	w.Write("../script", `set -e
mkdir ../dev; mount -t tmpfs dev ../dev; mknod -m 666 ../dev/fuse c 10 229; mount --bind ../dev/fuse /dev/fuse
repo=$PWD; cd /
as() { local id=$1; shift; setpriv --reuid $id --regid $id --clear-groups setsid -w env -C "$repo" "$@"; }
fails() { if "$@" 2>&1; then echo "succeeded: $*"; exit 1; fi; }
`+script)
	// With a pid namespace of its own, no daemon can outlive it.
	return w.Must("timeout 120 unshare --mount --pid --fork --mount-proc --kill-child bash ../script")
}

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"f": "one\n", "readonly/f": "one\n", "roots": "one\n"})
	contains(t, privateMachine(t, w, `chown -R 65534:65534 $repo; chown 0:0 $repo/roots; chmod 666 $repo/roots; chmod 555 $repo/readonly
as 65534 dshfs mount .
fails as 65534 bash -c 'cat f; dshfs run --as B -- sh -c "echo two > f"; echo x > f'
as 65534 dshfs why
as 65534 bash -c 'echo two > readonly/f; echo two > roots; stat -c "owner %u" roots; umask 377; echo two > private; cat readonly/f roots private | uniq -c'
fails as 65533 cat f
fails as 65534 dshfs mount --allow-other ../home
fails as 65533 python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' $(as 65534 getfattr --only-values -n user.dshfs.socket .)
kill -9 $(as 65534 dshfs status --json | grep -m1 -oP '"pid": \K\d+')
while grep -q $repo /proc/mounts; do sleep 0.01; done
fails as 65533 ls .dshfs
as 65534 dshfs mount .
setpriv --reuid 65534 --regid 65534 --clear-groups dshfs unmount $repo
fails grep $repo /proc/mounts
cat $repo/.dshfs/daemon.log; echo log ends
chmod 600 /dev/fuse; fails as 65534 dshfs mount .`),
		"Stale file handle", "changed by B (sh)", "owner 0", "3 two", "user_allow_other", "Permission denied\n", "log ends",
		"no FUSE: /dev/fuse is closed to this user")
}

func TestAllowOther(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"open/f": "one\n", "closed": "one\n"})
	contains(t, privateMachine(t, w, `chmod 777 $repo/open; chmod 666 $repo/open/f; chmod 600 $repo/closed
dshfs mount --allow-other $repo
fails as 65534 cat closed
fails as 65534 touch new
as 65534 bash -c 'echo new > open/new; mkdir open/d; ln -s f open/link; echo again > open/new; stat -c %u open/new open/d open/link | uniq -c'
fails as 65534 bash -c 'cat open/f; setsid -w sh -c "echo two > open/f"; echo x > open/f'
fails as 65534 dshfs log
dshfs unmount $repo
mount -t tmpfs none /dev; fails dshfs mount $repo`),
		"3 65534", "Stale file handle", "another user", "no FUSE: /dev/fuse: no such file")
}

func TestFreshWithoutInotifyWatches(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"d/f": "one\n"})
	need(t, "unshare")
	// A user namespace has limits of its own.
	output := w.Must(`mkdir ../mnt; timeout 60 unshare --user --map-root-user --mount --pid --fork --mount-proc --kill-child bash -ec '
		echo 1 > /proc/sys/user/max_inotify_watches
		dshfs mount . ../mnt; ls -l ../mnt/d; cat ../mnt/d/f; ! cat ../mnt/d/new
		echo new > d/new; chmod 600 d/f; sleep 0.1
		ls ../mnt/d; stat -c %a ../mnt/d/f; cat ../mnt/d/new; dshfs status'`)
	contains(t, output, "f\nnew\n600\nnew\n", "No inotify watch was left")
}

func TestSymlinkSwapCannotReachOutside(t *testing.T) {
	t.Parallel()
	w := mounttest.Repo(t, files{"d/f": "inside\n", "../outside/f": "secret\n"})
	under := w.Terminal()
	inside := w.Mount().Terminal()
	inside.Must("cd d; cat f")
	// The kernel still holds d as a folder, so only the daemon could follow the link.
	under.Must("mv d moved; ln -s ../outside d")
	result := inside.Run("cat f; echo x > f; echo x > new; mkdir sub; chmod 0 f; rm f; ls")
	if strings.Contains(result.Output, "secret") {
		t.Fatal(result.Output)
	}
	equal(t, w.Must("cd ../outside; ls; cat f; stat -c %a f"), "f\nsecret\n644\n")
}

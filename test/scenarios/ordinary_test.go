//go:build linux

package scenarios

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/test/support/mounttest"
)

func TestN1SameBytes(t *testing.T) {
	t.Parallel()
	changes := []string{"touch f", "chmod 755 f", "cat f > ../copy; cat ../copy > f", "cp f t; mv t f", "ln f g; rm g"}
	w := mounted(t, files{"f": "one\n"})
	strict := mounted(t, files{"f": "one\n"}, "--strict")
	first, strictFirst := w.Terminal(), strict.Terminal()
	for i, change := range changes {
		write := fmt.Sprintf("echo %d > f", i)
		first.Must("cat f")
		w.Must(change)
		first.Must(write)

		strictFirst.Must("cat f")
		strict.Must(change)
		strictFirst.Refused(write)
		strictFirst.Must("cat f; " + write + "; chmod 644 f; " + write)
	}
	noRefusals(w)
	strict.Terminal().Refused("echo unread > f")
	contains(t, strict.Must("dshfs why"), "FS_NOT_OBSERVED")
	strict.Must("echo 1 > new; echo 2 > new; echo 3 >> f; : > lock; : > lock")
}

func TestN2FiltersKeepAnothersChange(t *testing.T) {
	t.Parallel()
	need(t, "gofmt", "prettier", "patch", "perl")
	text := numberedLines(20)
	const patch = "--- a/f.txt\n+++ b/f.txt\n@@ -1,3 +1,3 @@\n line 1\n-line 2\n+patched\n line 3\n"
	for name, c := range map[string]struct{ file, start, theirs, filter, want string }{
		"sed":       {"f.txt", text, "theirs\n", "sed -i 's/^line 2$/patched/' f.txt", edited(text, "line 2", "patched") + "theirs\n"},
		"sed on it": {"f.txt", text, "theirs\n", "sed -i s/theirs/ours/ f.txt", text + "ours\n"},
		"perl":      {"f.txt", text, "theirs\n", "perl -pi -e 's/^line 2$/patched/' f.txt", edited(text, "line 2", "patched") + "theirs\n"},
		"patch":     {"f.txt", text, "theirs\n", "patch -p1 < ../patch", edited(text, "line 2", "patched") + "theirs\n"},
		"git apply": {"f.txt", text, "theirs\n", "git apply ../patch", edited(text, "line 2", "patched") + "theirs\n"},
		"gofmt":     {"f.go", "package p\n", "func  B( ){return}\n", "gofmt -w f.go", "package p\n\nfunc B() { return }\n"},
		"prettier":  {"f.js", "let a = 1;\n", "let b={x:'y'}\n", "prettier --write f.js", "let a = 1;\nlet b = { x: \"y\" };\n"},
	} {
		for _, who := range []string{"user", "A"} {
			t.Run(name+" as "+who, func(t *testing.T) {
				w := mounted(t, files{c.file: c.start, "../patch": patch, "../theirs": c.theirs})
				shell := w.Agent(who)
				shell.Must("cat " + c.file)
				w.Agent("B").Must("cat ../theirs >> " + c.file)
				shell.Must(c.filter)
				w.Has(c.file, c.want)
				noRefusals(w)
				dirty(w, " M "+c.file+"\n")
			})
		}
	}
}

const ordinaryDay = `set -e
export GIT_AUTHOR_DATE=2020-01-01T00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00Z
commit() { git add -A; git commit -qm "$1"; }
printf 'node_modules/\n*.o\n/app\n/clone/\n/tree/\n' > .gitignore
mkdir -p src/deep dep
seq 100 > src/a; seq 50 > src/deep/b; ln -s src/a link
printf 'module m\n' > go.mod; printf 'package main\n\nfunc main() { println("hi") }\n' > main.go
printf 'all: gen.txt x.o\ngen.txt: src/a\n\ttac src/a > gen.txt\nx.o: gen.txt\n\tcp gen.txt x.o\n' > Makefile
echo '{"name":"dep","version":"1.0.0"}' > dep/package.json; echo 'module.exports = 1' > dep/index.js
echo '{"name":"app","version":"1.0.0"}' > package.json
commit base
git switch -qc topic; sed -i 1s/1/topic/ src/a; git mv src/deep src/moved; commit topic
git switch -q main; cat src/a > /dev/null; sed -i 99s/99/main/ src/a; commit main
git switch -q topic; git rebase -q main; git switch -q main; git merge -q --no-ff topic -m merge
echo wip >> src/a; echo new > untracked; git stash -qu; git stash pop -q; git checkout -q -- src/a; git clean -qfd
git reset -q --hard HEAD~; git merge -q topic; git gc -q
git clone -q . clone; git -C clone switch -q topic
git clone -q . nested; git -C nested checkout -q HEAD~2; git -C nested switch -q main; rm -rf nested
git worktree add -q tree HEAD~; git worktree add -q work HEAD~; git -C work checkout -q HEAD~; git worktree remove work
go build -o app .; ./app; go build -o app .
make -s; touch src/a; echo more >> src/a; make -s
(cd dep; npm pack --silent); npm install --silent --offline --no-audit ./dep/dep-1.0.0.tgz; npm ci --silent --offline --no-audit
tar cf ../src.tar src; mkdir out; tar xf ../src.tar -C out; tar xf ../src.tar -C out; tar xf ../src.tar
rsync -a src/ copy/; echo x >> src/a; rm -r src/moved; rsync -a --delete src/ copy/; rsync -a --inplace out/src/ copy/
rm -rf out
git fsck 2>&1 | grep -v dangling || true
git log --format=%H; git status --porcelain
find . -name .git -prune -o -name .dshfs -prune -o -printf '%p %y %m %l\n' | sort
find . -name .git -prune -o -name .dshfs -prune -o -type f ! -name app -print0 | sort -z | xargs -0 cksum`

func TestN3OrdinaryWork(t *testing.T) {
	t.Parallel()
	need(t, "make", "npm", "rsync", "tar")
	script := "export " + goEnvironment(t) + " npm_config_update_notifier=false\n" + ordinaryDay
	prepare := func() *mounttest.Workspace {
		w := mounttest.Folder(t, nil)
		w.Must("git init -q -b main")
		return w
	}
	plain := prepare().Must(script)
	for _, who := range []string{"user", "A"} {
		w := prepare().Mount()
		equal(t, w.Must(`exec dshfs run --as "$1" -- bash -c "$2"`, who, script), plain)
		noRefusals(w)
	}
}

func TestN4Logs(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"log": "old\n", "out": "old\n", "f": "b\na\n"})
	var appenders [][]string
	for i := range 8 {
		appenders = append(appenders, []string{"bash", "-c", `cat log > /dev/null; for i in $(seq 100); do echo $0 $i >> log; done`, fmt.Sprint(i)})
	}
	race(w, appenders)
	equal(t, w.Must("sort -u log | wc -l; wc -l < log"), "801\n801\n")

	// Each line is written only once tail has shown the one before.
	w.Must(`echo old > log
		tail -f log > ../seen 2>/dev/null & until grep -q old ../seen; do sleep 0.02; done
		printf 'all:\n\t@for i in 1 2 3 4; do echo $$i; until grep -qx $$i ../seen; do sleep 0.02; done; sleep 0.4; done\n' > ../Makefile
		timeout 30 make -sf ../Makefile > log; code=$?; kill $!; exit $code`)
	w.Has("log", "1\n2\n3\n4\n")

	one, two := w.Terminal(), w.Terminal()
	for i := range 6 {
		[]*mounttest.Shell{one, two}[i%2].Must(fmt.Sprintf("echo %d > out; seq %[1]d > out; { echo a; /bin/echo b; echo c; } > out", i))
		w.Has("out", "a\nb\nc\n")
	}
	one.Must("sort f > f")
	w.Has("f", "")
	one.Must("{ echo out; echo err >&2; } >> f 2>> f; { echo one; echo two >> out; cat out > f; } > out")
	w.Has("f", "one\ntwo\n")
	noRefusals(w)
}

func TestAppendDuringAnothersSaveIsKept(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{"f": "old\n"})
	saver, appender := w.Terminal(), w.Agent("B")
	saver.Must("cat f; exec 3> f; echo new >&3")
	appender.Must("echo appended >> f")
	saver.Must("exec 3>&-")
	w.Has("f", "new\nappended\n")
	contains(t, w.Must("dshfs blame f | grep appended"), "B (bash)")
}

func TestN5Locks(t *testing.T) {
	need(t, "sqlite3", "python3", "flock")
	w := mounted(t, files{"counter": "0\n", "shared": strings.Repeat("\x00", 4096)})
	as := func(i int, args ...string) []string {
		return append([]string{"dshfs", "run", "--as", fmt.Sprint("agent", i), "--"}, args...)
	}
	both := func(args ...string) [][]string { return [][]string{as(0, args...), as(1, args...)} }
	for _, mode := range []string{"delete", "persist", "wal"} {
		db := mode + ".db"
		w.Must(`sqlite3 "$1" "pragma journal_mode = $2; create table t(n)"`, db, mode)
		race(w, both("python3", "-c", `import sqlite3, sys
for connection in range(5):
    db, other = (sqlite3.connect(sys.argv[1], timeout=60, isolation_level=None) for _ in "ab")
    db.execute("pragma synchronous = off")
    if sys.argv[2] == "persist": db.execute("pragma journal_mode = persist")
    for n in range(20):
        db.execute("insert into t values (?)", (n,))
        other.execute("select count(*) from t").fetchall()
    db.close(); other.close()`, db, mode))
		equal(t, w.Must(`sqlite3 "$1" "pragma integrity_check; select count(*) from t"`, db), "ok\n200\n")
	}

	race(w, both("bash", "-c", `for i in $(seq 50); do flock counter sh -c 'n=$(cat counter); echo $((n + 1)) > counter'; done`))
	race(w, both("bash", "-c", `for i in $(seq 50); do (flock 9; n=$(cat counter); echo $((n + 1)) > counter) 9> lock; done`))
	w.Has("counter", "200\n")
	w.Must("for i in $(seq 50); do flock -n lock true || exit; done; flock lock sh -c '! flock -n lock true'")

	race(w, both("python3", "-c", `import fcntl, mmap
f = open("shared", "r+b"); m = mmap.mmap(f.fileno(), 4096)
for _ in range(100):
    fcntl.lockf(f, fcntl.LOCK_EX); m[0] += 1; fcntl.lockf(f, fcntl.LOCK_UN); m.flush()`))
	noRefusals(w)
	w.Unmount()
	equal(t, w.Read("shared")[0], 200)
}

func TestN6BuildAndRun(t *testing.T) {
	t.Parallel()
	w := mounted(t, files{".gitignore": "ignored/\n", "ignored/keep": ""})
	w.Must(`for i in $(seq 200); do
		if [ $((i % 2)) = 0 ]; then source=/bin/true want=0; else source=/bin/false want=1; fi
		for binary in ./prog ignored/prog; do
			case $((i % 3)) in 0) cp $source $binary ;; 1) install $source $binary ;; 2) cp $source t; mv t $binary ;; esac
			$binary; [ $? = $want ] || exit
		done
	done`)
	w.Write("go.mod", "module m\n")
	w.Must("export " + goEnvironment(t) + ` GOTMPDIR=$PWD; for i in 1 2 3; do
		echo "package main; func main() { print($i) }" > main.go; go build -o prog . && [ "$(./prog 2>&1)" = $i ] || exit
	done`)
	noRefusals(w)
}

func TestN7UserDiscardsOwnEdit(t *testing.T) {
	t.Parallel()
	need(t, "vim")
	for _, discard := range []string{"rm f", "git checkout -- f"} {
		w := mounted(t, files{"f": "one\n"})
		shell := w.Terminal()
		shell.Must("cat f")
		w.Must(`vim -u NONE -N -es -c 'call append(1, "two")' -c wq f`)
		shell.Must(discard)
		shell.Must("dshfs restore f")
		w.Has("f", "one\ntwo\n")
		noRefusals(w)
	}
}

func TestN8WatchersSeeEveryWriter(t *testing.T) {
	t.Parallel()
	need(t, "inotifywait", "vim")
	w := mounted(t, files{"f": "one\n"})
	shell := w.Terminal()
	for _, c := range [][2]string{
		{`vim -u NONE -N -es -c 's/one/two/' -c wq f`, "two\n"},
		{`echo three | dshfs run --as A -- dshfs write f --if-version $(dshfs stat f)`, "three\n"},
		{`dshfs restore f`, "two\n"},
	} {
		shell.Must(`rm -f ../ready; (inotifywait -e close_write --include '^./f$' . 2> ../ready && cat f > ../seen) > /dev/null &
			until grep -qs established ../ready; do sleep 0.01; done`)
		w.Must(c[0])
		shell.Must("wait $!")
		w.Has("../seen", c[1])
	}
}

func TestN9GitStatusIsUndisturbed(t *testing.T) {
	t.Parallel()
	w := mounttest.Folder(t, files{"a": "a\n", "d/b": "b\n", "d/c": "c\n"})
	w.Must("touch -d '1 hour ago' a d/*; git init -q; git add -A; git commit -qm start; echo changed > d/c; echo new > new")
	// diff-files lists every file whose stat data git no longer trusts.
	const look = "git diff-files --name-only; git --no-optional-locks status --porcelain"
	want := "d/c\n M d/c\n?? new\n"
	equal(t, w.Must(look), want)
	w.Mount()
	equal(t, w.Must(look), want)
	w.Must("echo again > d/c; git status")
	equal(t, w.Must(look), want)
	w.Unmount()
	equal(t, w.Must(look), want)
}

func TestN10Generators(t *testing.T) {
	t.Parallel()
	need(t, "npm")
	w := mounted(t, files{"gen.ts": "old\n", "f": "one\n", "package.json": `{"scripts": {"gen": "date +%N > gen.ts"}}`})
	user := w.Terminal()
	user.Must("cat gen.ts")
	w.Agent("A").Must("echo regenerated > gen.ts")
	user.Must("npm run --silent gen; npm run --silent gen")

	w.Must("git commit -qam gen")
	w.Agent("B").Must("cat gen.ts; npm run --silent gen; npm run --silent gen; echo 1 > gen.ts; echo 2 > gen.ts")

	w.Must(`cp /bin/bash ../claude; resumed() { ../claude -c 'CLAUDE_CODE_SESSION_ID=s bash -c "$0"; exit' "$1"; }
		resumed 'echo edit >> f'; resumed 'git checkout -- f'`)
	w.Has("f", "one\n")
	contains(t, w.Must("dshfs log f"), "claude (git)")
	noRefusals(w)
}

func TestN11OddNamesAndSizes(t *testing.T) {
	t.Parallel()
	need(t, "python3")
	w := mounted(t, nil)
	names := []string{"a b", "new\nline", "bad\xff\xfe", "caf\u00e9", "cafe\u0301", strings.Repeat("n", 255), "-dash", "tab\t\"quote\\", "\x1b[31m"}
	for _, name := range names {
		script := `f=./$1; echo one > "$f"; git add -- "$f"; git commit -qm x; cat "$f"; setsid -w sh -c 'echo two > "$0"' "$f"; ! echo x > "$f"`
		w.Must(script, name)
		w.Has(name, "two\n")
		for _, report := range []string{`why "./$1"`, `log -n1 "./$1"`} {
			equal(t, w.Must(`dshfs `+report+` --json | python3 -c 'import json, os, sys
r = json.load(sys.stdin); sys.stdout.buffer.write(os.fsencode((r[0] if type(r) is list else r)["path"]))'`, name), name)
		}
		w.Must(`dshfs restore "./$1"`, name)
		w.Has(name, "one\n")
	}
	contains(t, w.Must("dshfs log"), `"new\nline"`, `"bad\377\376"`, "caf\u00e9", "cafe\u0301", `"\033[31m"`)
	entries, _ := os.ReadDir(w.Dir)
	equal(t, len(entries), len(names)+1)

	first := w.Terminal()
	first.Must("truncate -s 5G big; printf end | dd of=big bs=1 seek=5368709117 conv=notrunc status=none; head -c1 big")
	w.Must("printf mid | dd of=big bs=1 seek=4294967296 conv=notrunc status=none; cp --sparse=auto big copy")
	first.Refused("echo x > big")
	equal(t, w.Must("stat -c %s copy; tail -c3 copy; tail -c +4294967297 copy | head -c3; [ $(stat -c %b copy) -lt 1000 ]"), "5368709120\nendmid")
	contains(t, w.Must("dshfs stat big; dshfs status"), ":5368709120:", "too large for their content to be kept: big")
}

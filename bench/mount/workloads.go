//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// workload is a timed script. Its output, in any order of lines, and that of
// check must be the same for every subject. check also cleans up.
type workload struct {
	name                   string
	prepare, script, check string
	needsGo                bool
}

const (
	discard  = `git diff --stat | cksum; git checkout -q -- .`
	checksum = `find out -type f | sort | xargs -d '\n' cat | cksum; rm -r out`
)

var workloads = []workload{
	{name: "git status", script: `git status --porcelain`},
	{name: "find", script: `find src -type f -size +20k`},
	// rg is the first to read the files. A virtual machine may have dropped them from its cache since the last round.
	{name: "rg", prepare: `rg -c Mutex src`, script: `rg -c Mutex src`},
	{name: "grep -r", script: `grep -rc Mutex src`},
	{name: "open and read", script: `"$BENCH" read "$BASE/all"`},
	{name: "save in place", script: `"$BENCH" save "$BASE/some"`, check: discard},
	{name: "save by rename", script: `"$BENCH" rename "$BASE/some"`, check: discard},
	{name: "8 writers", script: `for list in "$BASE"/some.*; do "$BENCH" save "$list" & done; wait`, check: discard},
	{name: "tar x", script: `mkdir out; tar xf "$BASE/part.tar" -C out`, check: checksum},
	{name: "rm -r", prepare: `"$BENCH" unpack "$BASE/part.tar" out`, script: `rm -r out`},
	{
		name: "git switch", prepare: `git status`, check: `git status --porcelain`,
		script: `git switch -q other; git switch -q main`,
	},
	{
		name: "go build", needsGo: true, prepare: `echo "// $(date +%N)" >> src/go/ast/ast.go`,
		script: `GOROOT=$PWD go build -o out cmd/gofmt`,
		check:  `echo 'package p;var  x=1' | ./out; rm out; git checkout -q -- .`,
	},
	{name: "go build -a", needsGo: true, script: `GOROOT=$PWD go build -a go/format`},
	{
		name: "npm install", script: `npm install --silent --offline --no-audit --no-save "$BASE/package.tgz"`,
		check: `mv node_modules out; ` + strings.Replace(checksum, "-type f", "-type f -name '*.go'", 1),
	},
	{
		// dshfs compresses the removed file a second later, and that must not fall into the next measurement.
		name: "1 GiB file", check: `stat -c %s out; rm out; sleep 2`,
		script: `dd if=/dev/zero of=out bs=1M count=1024 status=none; dd if=out of=/dev/null bs=1M status=none`,
	},
	{name: "1,000 processes", script: `head -1000 "$BASE/all" | xargs -d '\n' -n1 cat | cksum`},
	{
		name: "an agent's hour", needsGo: true, prepare: hourHook, script: `"$BENCH" hour`,
		check: `git status --porcelain; git reset -q --hard start; rm .git/hooks/pre-commit`,
	},
}

// treeScript makes a repository of $1 files from Go's source, and the inputs of the workloads.
const treeScript = `root=$(go env GOROOT)
if [ "$1" = 0 ]; then
	cp -rL "$root/src" "$root/VERSION" "$root/go.env" .; ln -s "$root/pkg" "$root/lib" .
else
	(cd "$root/src"; find -L . -type f | sort) > "$BASE/source"
	for ((copy = 0, left = $1; left > 0; copy++, left -= $(wc -l < "$BASE/source"))); do
		mkdir -p src/$copy
		head -$left "$BASE/source" | tar ch -C "$root/src" --verbatim-files-from -T - | tar x -C src/$copy
	done
fi
chmod -R u+w .
echo '{"name": "app", "version": "1.0.0"}' > package.json; echo node_modules/ > .gitignore
find src -type f | sort > "$BASE/all"
spread() { grep '\.go$' "$BASE/all" | shuf --random-source="$BASE/all" -n $1 | sort; }
spread 1000 > "$BASE/some"; split -n r/8 "$BASE/some" "$BASE/some."
tail -2000 "$BASE/all" | tar cf "$BASE/part.tar" --verbatim-files-from -T -
(echo package.json; tail -2000 "$BASE/all") |
	tar czf "$BASE/package.tgz" --transform 's,^,package/,' --verbatim-files-from -T -
git init -q -b main; git config gc.auto 0; git config user.name bench; git config user.email bench@example.com
git add -A; git commit -qm start; git tag start
git switch -qc other; spread 500 | xargs -d '\n' sed -i '$a // other'; git commit -qam other; git switch -q main
git gc -q; sleep 1; git status`

func makeTree(ctx context.Context, disk *subject, files int) error {
	_, err := disk.shellIn(ctx, "/", `mkdir "$2"; cd "$2"; `+treeScript, fmt.Sprint(files), disk.dir)
	return err
}

func sortLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

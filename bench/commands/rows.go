//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
)

// row is one line of the table.
type row struct {
	// name selects it, with -only.
	name            string
	title, gitTitle string
	unmounted       bool
	dshfs, git      trial
}

// trial is one thing to time. The scripts before and after it are not timed, and leave the workspace as it was.
// The one after gets the last line of the output as $1.
type trial struct {
	before string
	timed  func(w *workspace, dir string) (output string, err error)
	// prints is a part of the output, which shows that the work was done. If it is empty, so must the output be.
	prints string
	after  string
	// repeats multiplies the rounds, for a trial that is too short to time well.
	repeats int
}

// execute times a command line, in which no argument has a space.
func execute(line string) func(*workspace, string) (string, error) {
	return func(w *workspace, dir string) (string, error) {
		output, err := w.command(dir, strings.Fields(line)...).CombinedOutput()
		return string(output), err
	}
}

const (
	// firstFile is changed by both A and B.
	firstFile = "src/0/0/0.js"
	// spareFile is in the last folder, which is the one that `restore` brings back.
	spareFile = "$(tail -1 ../all)"

	uncommit   = `git reset -q HEAD~; `
	addHook    = `mkdir -p .git/hooks; ln -s /bin/true .git/hooks/pre-commit; `
	removeHook = `rm .git/hooks/pre-commit; `
	// refuseAWrite has A write spareFile from a copy that lacks B's change.
	refuseAWrite = `f=` + spareFile + `; version=$(dshfs stat $f); sed '20s/$/ by A/' $f > ../refused
		dshfs run --as B -- sed -i '80s/$/ by B/' $f
		! dshfs run --as A -- dshfs write $f --if-version $version < ../refused`
)

var rows = []row{
	{
		name: "view", title: "`view --by A -- true`", gitTitle: "`worktree add`",
		dshfs: trial{timed: execute("dshfs view --by A -- true")},
		git: trial{
			timed: execute("git worktree add -q --detach ../worktree"), after: "rm -rf ../worktree; git worktree prune",
		},
	},
	{
		name: "first-view", title: "The first `view`",
		dshfs: trial{before: `rm -rf "$XDG_CACHE_HOME/dshfs"`, timed: execute("dshfs view --by A -- true")},
	},
	{
		name: "hook", title: "`hook`, after a command",
		dshfs: trial{timed: hookAfterCommand, repeats: 10},
	},
	{
		name: "hook", title: "The same with no mount", gitTitle: "`status`", unmounted: true,
		dshfs: trial{before: "touch " + firstFile, timed: hookAfterCommand, repeats: 3},
		git:   trial{before: "touch " + firstFile, timed: execute("git status -s"), prints: firstFile, repeats: 3},
	},
	{
		name: "diff", title: "`diff --by A`", gitTitle: "`diff`",
		dshfs: trial{timed: execute("dshfs diff --by A"), prints: " by A\n"},
		git:   trial{timed: execute("git diff"), prints: " by A\n"},
	},
	{
		name: "commit", title: "`commit --by A`", gitTitle: "`commit -a`",
		dshfs: trial{timed: execute("dshfs commit --by A -m work"), prints: "changed", after: uncommit},
		git:   trial{timed: execute("git commit -a -m work"), prints: "changed", after: uncommit},
	},
	{
		name: "commit", title: "The same with a pre-commit hook", gitTitle: "`commit -a`",
		dshfs: trial{
			before: addHook, timed: execute("dshfs commit --by A -m work"), prints: "changed",
			after: removeHook + uncommit,
		},
		git: trial{
			before: addHook, timed: execute("git commit -a -m work"), prints: "changed",
			after: removeHook + uncommit,
		},
	},
	{
		name: "undo", title: "`undo --by A`", gitTitle: "`checkout .`",
		dshfs: trial{timed: execute("dshfs undo --by A --yes"), prints: "Undone in", after: "${1#*: } --yes"},
		git:   trial{timed: execute("git checkout -q ."), after: editAsA + editAsB},
	},
	{
		name: "restore", title: "`restore`, of 1% of the files", gitTitle: "`checkout DIR`",
		dshfs: trial{before: "rm -r src/99", timed: execute("dshfs restore --yes src/99"), prints: "Restored"},
		git:   trial{before: "rm -r src/99", timed: execute("git checkout -q src/99")},
	},
	{
		name: "resolve", title: "`resolve`",
		dshfs: trial{
			before: refuseAWrite, timed: execute("dshfs resolve --yes ."), prints: "Merged into",
			after: `sed -i '20s/ by A$//; 80s/ by B$//' ` + spareFile,
		},
	},
	{
		name: "lsp", title: "`lsp`: start, open a file, prepare its save",
		dshfs: trial{timed: openInEditor, repeats: 3},
	},
	{name: "page", title: "The page's data: the first rows", dshfs: trial{timed: loadPage(false)}},
	{name: "page", title: "The page's data: all counted", dshfs: trial{timed: loadPage(true)}},
}

// choose returns the rows with these names, or all if there are none.
func choose(names []string) ([]row, error) {
	for _, name := range names {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.name == name }) {
			return nil, fmt.Errorf("there is no command %q", name)
		}
	}
	isLeftOut := func(r row) bool { return names != nil && !slices.Contains(names, r.name) }
	return slices.DeleteFunc(slices.Clone(rows), isLeftOut), nil
}

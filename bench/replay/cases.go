//go:build linux

package main

import (
	"math/rand/v2"
	"os/exec"
	"strings"

	"github.com/dshfs/dshfs/internal/guard/merge"
)

// maxText leaves out lock files and bundles, which nobody edits by hand.
const maxText = 256 << 10

// kind is whether a save was really made from an old copy and, if so, whether it changes the same lines as the change
// that it lacks.
type kind int

const (
	staleOtherLines kind = iota
	staleSameLines
	fresh
	kinds
)

// edit is one story: an agent reads base, somebody makes it theirs, and the agent saves mine.
type edit struct {
	kind               kind
	origin             string // the commit and the path
	base, theirs, mine string
}

type repository string

func (r repository) git(args ...string) (string, error) {
	output, err := exec.Command("git", append([]string{"-C", string(r)}, args...)...).Output()
	return string(output), err
}

// modified lists the files that differ between two commits, and that both have.
func (r repository) modified(from, to string) []string {
	names, _ := r.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=M", from, to)
	return strings.FieldsFunc(names, func(c rune) bool { return c == 0 })
}

// load returns false unless the file is three different texts in the three commits.
func (r repository) load(path string, base, theirs, mine string) (e edit, ok bool) {
	for commit, text := range map[string]*string{base: &e.base, theirs: &e.theirs, mine: &e.mine} {
		content, err := r.git("cat-file", "blob", commit+":"+path)
		if err != nil || len(content) > maxText || !merge.IsText(content) {
			return e, false
		}
		*text = content
	}
	e.origin = mine[:10] + ":" + path
	return e, e.base != e.theirs && e.theirs != e.mine && e.base != e.mine
}

// commits returns each commit with its parents, in an order that depends on the seed alone.
func (r repository) commits(random *rand.Rand, filter string) (commits [][]string, err error) {
	list, err := r.git("rev-list", "--parents", filter, "HEAD")
	for line := range strings.Lines(list) {
		commits = append(commits, strings.Fields(line))
	}
	random.Shuffle(len(commits), func(i, j int) { commits[i], commits[j] = commits[j], commits[i] })
	return commits, err
}

// concurrent returns edits from the files that both sides of a merge have changed. Neither had seen the other.
func (r repository) concurrent(random *rand.Rand, limit int) (edits []edit, err error) {
	merges, err := r.commits(random, "--merges")
	seen := map[[3]string]bool{}
	for _, commit := range merges {
		theirs, mine := commit[1], commit[2]
		base, _ := r.git("merge-base", theirs, mine)
		base = strings.TrimSpace(base)
		if base == "" || base == theirs || base == mine {
			continue
		}
		changed := map[string]bool{}
		for _, path := range r.modified(base, theirs) {
			changed[path] = true
		}
		for _, path := range r.modified(base, mine) {
			if !changed[path] {
				continue
			}
			e, ok := r.load(path, base, theirs, mine)
			merged, clean := merge.Merge(e.base, e.theirs, e.mine, merge.Options{})
			// If the merge is mine, it has all of their change, as after a cherry-pick: nothing can be lost.
			if texts := [3]string{e.base, e.theirs, e.mine}; ok && merged != e.mine && !seen[texts] {
				if !clean {
					e.kind = staleSameLines
				}
				edits = append(edits, e)
				seen[texts] = true
			}
			if len(edits) == limit {
				return edits, err
			}
		}
	}
	return edits, err
}

// successive returns edits from two commits in a row to one file. The second had seen the first.
func (r repository) successive(random *rand.Rand, limit int) (edits []edit, err error) {
	commits, err := r.commits(random, "--no-merges")
	for _, commit := range commits {
		if len(edits) == limit {
			break
		}
		if len(commit) < 2 {
			continue
		}
		paths := r.modified(commit[1], commit[0])
		if len(paths) == 0 {
			continue
		}
		path := paths[random.IntN(len(paths))]
		previous, _ := r.git("--literal-pathspecs", "rev-list", "-1", commit[1], "--", path)
		if e, ok := r.load(path, strings.TrimSpace(previous)+"^", commit[1], commit[0]); ok {
			e.kind = fresh
			edits = append(edits, e)
		}
	}
	return edits, err
}

package authorship

import (
	"slices"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// stepSides is how many contents are cached whatever their size. One step's old content is the next step's new one.
const stepSides = 2

// recentContents caches what was last loaded from the store, oldest first. It has room for a batch and one step.
type recentContents []loaded

type loaded struct {
	hash    history.Hash
	content string
}

func (r *recentContents) find(hash history.Hash) (string, bool) {
	for _, l := range slices.Backward(*r) {
		if hash.Same(l.hash) {
			return l.content, true
		}
	}
	return "", false
}

func (r *recentContents) add(contents ...loaded) {
	all := append(*r, contents...)
	size := 0
	for _, l := range all {
		size += len(l.content)
	}
	const room = batchSteps + stepSides
	for len(all) > room || len(all) > stepSides && size > room*batchedSize {
		size -= len(all[0].content)
		all = slices.Delete(all, 0, 1)
	}
	*r = all
}

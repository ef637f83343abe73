package authorship

import (
	"slices"

	"github.com/dshfs/dshfs/internal/guard/history"
)

// stepSides contents are held whatever their size: the next step shares one.
const stepSides = 2

// recentContents is what was last loaded from the store, oldest first. It has room for a batch and a step.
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
	all, size := append(*r, contents...), 0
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

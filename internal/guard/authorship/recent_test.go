package authorship

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dshfs/dshfs/internal/guard/history"
)

func TestRecentHoldsABatchOfSmallContentsOrAStepOfLargeOnes(t *testing.T) {
	const added = 100
	hash := func(i int) history.Hash { return history.Sum(fmt.Append(nil, i)) }
	for size, want := range map[int]int{1: batchSteps + stepSides, batchedSize: batchSteps + stepSides, 16 << 20: stepSides} {
		var recent recentContents
		content := strings.Repeat("x", size)
		for i := range added {
			recent.add(loaded{hash(i), content})
		}
		for i := range added {
			if _, held := recent.find(hash(i)); held != (i >= added-want) {
				t.Errorf("content %d, of %d bytes: held is %v", i, size, held)
			}
		}
	}
}

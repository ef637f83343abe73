package save

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestQueueIsFairAndForgetsIdleKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue[string]
		var order []int
		var all sync.WaitGroup
		impatient, giveUp := context.WithCancel(t.Context())
		_ = q.Acquire(t.Context(), "key")
		for i := range 5 {
			ctx := t.Context()
			if i == 2 {
				ctx = impatient
			}
			all.Go(func() {
				if q.Acquire(ctx, "key") == nil {
					order = append(order, i)
					q.Release("key")
				}
			})
			synctest.Wait()
		}
		_ = q.Acquire(t.Context(), "other") // does not wait
		q.Release("other")
		giveUp()
		synctest.Wait()
		q.Release("key")
		all.Wait()
		if !slices.Equal(order, []int{0, 1, 3, 4}) || len(q.waiting) != 0 {
			t.Fatalf("order %v, %d keys left", order, len(q.waiting))
		}
	})
}

package kernel

import (
	"iter"
	"slices"
	"sync"
)

// List is an extension point: plugins add items, and each is gone when its
// plugin is. The zero List is empty, and it is safe for concurrent use.
type List[T any] struct {
	mu    sync.Mutex
	items []*T // replaced on removal, never changed, so All needs no copy
}

// Add appends an item, and returns the disposer that removes it.
func (l *List[T]) Add(item T) (remove func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, &item)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.items = slices.DeleteFunc(slices.Clone(l.items), func(other *T) bool { return other == &item })
	}
}

// All yields the items that are there now, in the order added.
func (l *List[T]) All() iter.Seq[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := l.items
	return func(yield func(T) bool) {
		for _, item := range items {
			if !yield(*item) {
				return
			}
		}
	}
}

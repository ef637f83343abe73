package save

import (
	"context"
	"slices"
	"sync"
)

// Queue gives out turns for each key, first come, first served. A key that
// nobody holds takes no memory. The zero Queue is ready to use.
type Queue[K comparable] struct {
	mu sync.Mutex
	// waiting has an entry for each key that is held. It lists the callers that wait for it, in order.
	waiting map[K][]chan struct{}
}

// TryAcquire takes the key's turn if that needs no waiting. If it returns true, call Release.
func (q *Queue[K]) TryAcquire(key K) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.take(key)
}

// take marks key as held, unless it is already. It needs q.mu.
func (q *Queue[K]) take(key K) bool {
	if _, held := q.waiting[key]; held {
		return false
	}
	if q.waiting == nil {
		q.waiting = map[K][]chan struct{}{}
	}
	q.waiting[key] = nil
	return true
}

// Acquire waits for the key's turn. If it returns nil, call Release.
func (q *Queue[K]) Acquire(ctx context.Context, key K) error {
	q.mu.Lock()
	taken := q.take(key)
	if taken {
		q.mu.Unlock()
		return nil
	}
	turn := make(chan struct{})
	q.waiting[key] = append(q.waiting[key], turn)
	q.mu.Unlock()

	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting[key], turn); i >= 0 {
		q.waiting[key] = slices.Delete(q.waiting[key], i, i+1)
	} else {
		q.pass(key) // the turn came just as the context ended
	}
	return ctx.Err()
}

// Release ends the turn.
func (q *Queue[K]) Release(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pass(key)
}

// pass gives key to the first caller that waits for it, or frees it. It needs q.mu.
func (q *Queue[K]) pass(key K) {
	line := q.waiting[key]
	if len(line) == 0 {
		delete(q.waiting, key)
		return
	}
	close(line[0])
	q.waiting[key] = line[1:]
}

//go:build linux

package fusefs

import (
	"time"
)

const (
	// maxTasks is how many background tasks may be waiting.
	maxTasks = 64
	// batchDelay lets the tasks of a burst gather, because waking a thread for each costs as much as the task itself.
	batchDelay = time.Millisecond
)

// runInBackground runs a task that no request waits for: ending a closed save, or freeing a deleted file. Doing these
// on the request's own thread was measured to be up to 40% slower. If too many tasks are waiting, it runs this one at
// once.
func (f *filesystem) runInBackground(task func()) {
	select {
	case f.tasks <- task:
	default:
		task()
	}
}

func (f *filesystem) runTasks() {
	for task := range f.tasks {
		task()
		if len(f.tasks) == 0 {
			time.Sleep(batchDelay)
		}
	}
}

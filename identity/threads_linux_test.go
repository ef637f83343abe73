package identity

import (
	"os"
	"runtime"
	"syscall"
	"testing"
)

func TestThreadsCountAsTheirProcess(t *testing.T) {
	processes, err := WatchProcesses(DefaultPrograms(), nil, func(*Process) {})
	must(t, err)
	defer processes.Close()
	self, err := processes.Lookup(os.Getpid(), false)
	must(t, err)
	for range 3 {
		found := make(chan *Process)
		go func() {
			runtime.LockOSThread()
			p, _ := processes.Lookup(syscall.Gettid(), false)
			found <- p
		}()
		if p := <-found; p != self {
			t.Fatalf("a thread is %v", p)
		}
	}
}

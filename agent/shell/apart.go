package shell

import (
	"context"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// Apart makes the command for a program that the user set up, such as a hook. It has
// no terminal and no sandbox, and its whole process group is killed when ctx ends.
func Apart(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr, cmd.WaitDelay = ownSession(), drainDelay
	cmd.Cancel = func() error {
		signalGroup(cmd.Process, syscall.SIGKILL)
		return nil
	}
	return cmd
}

// Tail keeps the end of what is written to it. It is safe for concurrent use.
type Tail struct {
	Limit int // bytes; by default enough for an error message

	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-max(t.Limit, 1000)):]
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.ToValidUTF8(string(t.kept), "")
}

package shell

import (
	"context"
	"os/exec"
	"syscall"
)

// DetachedCommand makes the command for a program that the user set up, such as a hook. It has
// no terminal and no sandbox, and its whole process group is killed when ctx ends.
func DetachedCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = ownSession()
	cmd.WaitDelay = drainDelay
	cmd.Cancel = func() error {
		signalGroup(cmd.Process, syscall.SIGKILL)
		return nil
	}
	return cmd
}

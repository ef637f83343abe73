package shell

import (
	"context"

	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
)

// maxPersonBytes is how much of each stream of a person's command enters the conversation. It goes there as a message,
// and a long message, unlike a long tool result, is never moved to a file.
const maxPersonBytes = 16_000

// RunForPerson runs a command that the user has typed, in their own shell and with no sandbox or timeout.
// What it leaves running is theirs, such as `dshfs mount .`'s daemon, and is ended only if ctx is cancelled.
func (t *Tools) RunForPerson(
	ctx context.Context, own Shell, command string, live func(tail string),
) (string, error) {
	if err := checkCommand(command); err != nil {
		return "", err
	}
	p := t.newProcess(maxPersonBytes)
	p.keepsLeftovers.Store(true)
	cmd, ended, err := own.Command(p.mark.prefix()+command, t.Dir(), sandbox.Policy{Mode: sandbox.FullAccess})
	if err != nil {
		return "", err
	}
	if err := p.start(cmd, ended); err != nil {
		return "", err
	}
	p.follow(ctx, live)
	p.stop()
	return p.report().text(), nil
}

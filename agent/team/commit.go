package team

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/agent/core/sandbox"
	"github.com/dshfs/dshfs/internal/agent/tools/shell"
	"github.com/dshfs/dshfs/internal/plain"
)

// committer commits each agent's work. It does so in the agents' sandbox, since git's hooks and the check run code that
// the agents have written and nobody has read.
type committer struct {
	*checkout
	shell  shell.Shell
	policy sandbox.Policy
	check  string
}

// committerLike returns a committer with a session's shell and sandbox, widened to what a commit must write.
func (w *checkout) committerLike(session *app.Session, check string) (*committer, error) {
	commands, hasShell := kernel.Lookup(session.Kernel, app.ShellKey)
	gate, hasGate := kernel.Lookup(session.Kernel, app.GateKey)
	if !hasShell || !hasGate {
		return nil, errors.New("commits need the rows shell and permissions")
	}
	locks, err := identity.RuntimeDir()
	policy := gate.Policy
	policy.Roots = append(slices.Clip(policy.Roots), w.root, w.gitDir, locks)
	if policy.Mode == sandbox.ReadOnly {
		policy.Mode = sandbox.WorkspaceWrite // a resumed team may have earlier work
	}
	return &committer{w, commands, policy, check}, err
}

// commit tries the actors in the order that their diffs suggest. That order is a guess, and lines that build on another
// agent's, or fail the check without them, can be committed only after those. So it retries the failures until a round
// commits nothing.
func (c *committer) commit(statuses []Status) error {
	pending := inOrder(worksOf(statuses))
	for {
		var failure error
		var left []*work
		for _, w := range pending {
			commit, err := c.commitFor(w.actor, w.status.Task)
			if err != nil {
				failure = errors.Join(failure, fmt.Errorf("%s's work is not committed: %w", w.actor, err))
				left = append(left, w)
				continue
			}
			w.status.Commits = append(w.status.Commits, commit)
		}
		if len(left) == 0 || len(left) == len(pending) {
			return failure
		}
		pending = left
	}
}

func (c *committer) commitFor(actor, task string) (string, error) {
	first, _, _ := strings.Cut(task, "\n")
	message := plain.Line(first, 72)
	if message != task {
		message += "\n\n" + plain.Text(fmt.Sprintf("%.4000s", task))
	}
	cmd, ended, err := c.shell.Command(`exec "$0" "$@"`, c.root, c.policy)
	if err != nil {
		return "", err
	}
	cmd.Args = append(cmd.Args, c.program, "commit", "--by="+actor, "--message="+message+"\n\nAgent: "+actor)
	if c.check != "" {
		cmd.Args = append(cmd.Args, "--check="+c.check)
	}
	output, err := cmd.CombinedOutput() // most test runners say on stdout what failed
	ended()
	if err != nil {
		return "", commandError(err, bytes.NewBufferString(lastLines(string(output))))
	}
	return c.run("git", "rev-parse", "--short", "HEAD")
}

// lastLines keeps the end of a failed commit's output, which has the cause.
func lastLines(output string) string {
	const kept = 30
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return plain.Text(strings.Join(lines[max(0, len(lines)-kept):], "\n"))
}

package team

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/agent/kernel"
	"github.com/dshfs/dshfs/agent/plain"
	"github.com/dshfs/dshfs/agent/sandbox"
	"github.com/dshfs/dshfs/agent/shell"
	"github.com/dshfs/dshfs/identity"
)

// committer works in the agents' sandbox, since git's hooks run code that they have written and nobody has read.
type committer struct {
	*workplace
	shell  shell.Shell
	policy sandbox.Policy
}

func (w *workplace) committerLike(session *app.Session) (*committer, error) {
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
	return &committer{w, commands, policy}, err
}

// commit goes round until it gets no further, since lines that build on another agent's can be committed only after those.
func (c *committer) commit(statuses []Status) error {
	done := map[string]bool{}
	for {
		var failure error
		before := len(done)
		for i := range statuses {
			s := &statuses[i]
			for _, actor := range s.actors() {
				if done[actor] || s.State != Completed || !slices.ContainsFunc(s.Changes, func(change Change) bool { return change.Actor == actor }) {
					continue
				}
				commit, err := c.commitFor(actor, s.Task)
				if err != nil {
					failure = errors.Join(failure, fmt.Errorf("%s's work is not committed: %w", actor, err))
					continue
				}
				done[actor], s.Commits = true, append(s.Commits, commit)
			}
		}
		if failure == nil || len(done) == before {
			return failure
		}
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
	_, err = outputOf(cmd)
	if ended(); err != nil {
		return "", err
	}
	return c.run("git", "rev-parse", "--short", "HEAD")
}

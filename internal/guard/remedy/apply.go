package remedy

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// ErrOutdated means that a remedy was not applied, because files are no longer as its plan found them.
var ErrOutdated = errors.New("nothing was changed, because files have changed since they were shown")

// OutdatedMessage is what a person is told in place of ErrOutdated, before they are shown the plan as it is now.
const OutdatedMessage = "Files have changed since they were shown, so nothing was done. This is how it stands now."

// Result describes a remedy that has been applied.
type Result struct {
	// ID is the operation's. It is empty if there was nothing to do.
	ID    string   `json:"id,omitzero"`
	Title string   `json:"title"`
	Lines []string `json:"lines"`
	// LeftAlone is as in the preview.
	LeftAlone []string `json:"leftAlone,omitempty"`
}

// Brief returns at most limit of the lines, and says how many it leaves out.
func (d Result) Brief(limit int) []string {
	lines := slices.Clone(d.Lines[:min(len(d.Lines), limit)])
	if more := len(d.Lines) - limit; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// TakeBackHint names the command that takes the remedy back.
func (d Result) TakeBackHint() string { return "To take this back: dshfs restore --command " + d.ID }

// Confirm carries out a request if its plan is still the one that was shown, with this digest.
func (s Service) Confirm(ctx context.Context, r Request, digest string) (Result, error) {
	plan, err := s.Plan(r)
	if err != nil {
		return Result{}, err
	}
	if plan.Digest() != digest {
		return Result{}, ErrOutdated
	}
	return s.Execute(ctx, plan)
}

// Execute carries out all of a plan. If a part fails, it puts back what it has done.
func (s Service) Execute(ctx context.Context, p *Plan) (Result, error) {
	done := Result{Title: p.Title, LeftAlone: s.describe(p.LeftAlone)}
	if p.Empty() {
		done.Lines = []string{p.whyEmpty()}
		return done, nil
	}
	// Each write checks its own file too. Checking all first means that other actors rarely see a half-applied remedy
	// that is then rolled back.
	outdated, err := workspace.Outdated.Do(s.Workspace, p.netRepairs())
	if err != nil {
		return done, err
	}
	if outdated != nil {
		return done, fmt.Errorf("%w: %s", ErrOutdated, s.Name(outdated[0]))
	}
	waiting, err := s.conflictsOf(p)
	if err != nil {
		return done, err
	}
	var id [4]byte
	rand.Read(id[:])
	op := history.Operation{
		ID: hex.EncodeToString(id[:]), Time: time.Now(), Title: p.Title, Reverts: p.Reverts, Subject: p.Request.Subject,
	}
	// It is stored before the first write, so that a remedy which is killed can still be taken back.
	if err := s.putOperation(op, p.effects()); err != nil {
		return done, fmt.Errorf("nothing was changed, because the remedy cannot be recorded: %w", err)
	}
	effects, err := s.run(ctx, op, p)
	// A conflict is dropped automatically once its change is in the file. Those that this remedy has resolved in that
	// way are recorded too, so that taking it back reopens them.
	if left, err := s.conflictsOf(p); err == nil {
		for _, id := range waiting {
			if !slices.Contains(left, id) && !slices.Contains(effects.Settled, id) {
				effects.Settled = append(effects.Settled, id)
			}
		}
	}
	if err == nil {
		err = s.putOperation(op, effects)
	}
	if err != nil {
		return done, s.rollBack(ctx, op, effects, err)
	}
	done.ID = op.ID
	done.Lines = s.summary(p)
	return done, nil
}

func (s Service) putOperation(op history.Operation, effects history.Effects) error {
	_, err := workspace.PutOperation.Do(s.Workspace, workspace.OperationRecord{Operation: op, Effects: effects})
	return err
}

// conflictsOf returns the ids of the conflicts that wait on a plan's files.
func (s Service) conflictsOf(p *Plan) (ids []string, err error) {
	conflicts, err := workspace.Conflicts.Do(s.Workspace, ".")
	for _, c := range conflicts {
		if slices.ContainsFunc(p.Repairs, func(r report.Repair) bool { return r.Path == c.Path }) {
			ids = append(ids, c.Conflict)
		}
	}
	return ids, err
}

// effects is what the plan is going to do.
func (p *Plan) effects() history.Effects {
	e := history.Effects{Made: p.Make, Removed: p.Clear}
	for _, r := range p.netRepairs() {
		e.Files = append(e.Files, history.FileEffect{Path: []byte(r.Path), Before: r.Current, After: r.Want})
	}
	for _, c := range p.Settle {
		e.Settled = append(e.Settled, c.ID)
	}
	for _, c := range p.Reopen {
		e.Reopened = append(e.Reopened, c.ID)
	}
	return e
}

// rollBack puts back what a failed operation has done, and returns the error to report.
func (s Service) rollBack(ctx context.Context, op history.Operation, did history.Effects, cause error) error {
	back := &Plan{Plan: report.Plan{Make: did.Removed, Clear: did.Made}}
	for _, file := range did.Files {
		repair := report.Repair{Path: string(file.Path), Current: file.After, Want: file.Before}
		back.Repairs = append(back.Repairs, repair)
	}
	for _, id := range did.Settled {
		back.Reopen = append(back.Reopen, report.ConflictRef{ID: id})
	}
	for _, id := range did.Reopened {
		back.Settle = append(back.Settle, report.ConflictRef{ID: id})
	}
	op.Reverts = op.ID
	if _, err := s.run(context.WithoutCancel(ctx), op, back); err != nil {
		// The errors are not wrapped. A refusal among them would give exit code 3, though files have been changed.
		return fmt.Errorf("stopped halfway (%s), and could not put everything back (%s). %s",
			cause.Error(), err.Error(), Result{ID: op.ID}.TakeBackHint())
	}
	_, _ = workspace.DropOperation.Do(s.Workspace, op.ID) // taking it back would change nothing
	switch {
	case guard.IsRefusal(cause):
		return fmt.Errorf("%w: %w", ErrOutdated, cause)
	case ctx.Err() != nil:
		return errors.New("interrupted, so nothing was changed")
	}
	return fmt.Errorf("nothing was changed: %w", cause)
}

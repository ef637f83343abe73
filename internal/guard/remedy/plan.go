// Package remedy carries out remedies: it restores, undoes and resolves. Every front end makes a Plan from a Request,
// shows its Preview, and has it applied as one operation, which another remedy can take back.
//
// Start at Service.Plan and Service.Execute. Package report works out what is to be written, where the history is. This
// package writes it from the caller's own process, so that the caller's sandbox applies. It also runs the user's git,
// for packages commit and view too (git.go, repository.go).
package remedy

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// ErrNotFolder means that the path of a Recover is a file.
var ErrNotFolder = errors.New("that is a file, not a folder")

var errNoActor = errors.New("undo needs an actor")

// Service changes one workspace on a person's behalf.
type Service struct {
	*workspace.Workspace
	// Name formats a path of the workspace for that person.
	Name func(path string) string
	// Say prints one line for that person, about what was done.
	Say func(line string)
}

// Action is a kind of remedy.
type Action string

// The actions, each with the fields of a Request that it reads.
const (
	// Restore brings back one content of the file Path, named by Number or Conflict.
	Restore Action = "restore"
	// Recover brings back what Command destroyed below Path. With no Command, that is the last one that destroyed
	// anything, or the last of Actor's if that is set.
	Recover Action = "recover"
	// Revert takes back the Changes.
	Revert Action = "revert"
	// Undo takes back the uncommitted work of Actor at or below Path.
	Undo Action = "undo"
	// Resolve resolves, in this Way, the Conflict with this id, or else the latest or All at or below Path.
	Resolve Action = "resolve"
	// TakeBack takes back the operation whose id is Command.
	TakeBack Action = "take-back"
)

// Request asks for a remedy.
type Request struct {
	Action   Action           `json:"action"`
	Path     string           `json:"path,omitzero"`
	Number   int              `json:"number,omitzero"`
	Conflict string           `json:"conflict,omitzero"`
	Command  string           `json:"command,omitzero"`
	Actor    identity.Actor   `json:"actor,omitzero"`
	Changes  report.Selection `json:"changes,omitzero"`
	Way      report.Way       `json:"way,omitzero"`
	All      bool             `json:"all,omitzero"`
	// Title, if set, replaces the plan's. Subject is stored with the operation.
	Title   string `json:"title,omitzero"`
	Subject string `json:"subject,omitzero"`
}

// Plan is a remedy that is ready to be applied.
type Plan struct {
	report.Plan
	Request Request
}

// Plan works out what a request would change. It fails if not all of that can be done.
func (s Service) Plan(r Request) (*Plan, error) {
	r.Path = cmp.Or(r.Path, ".")
	if !filepath.IsLocal(r.Path) {
		return nil, fmt.Errorf("%s is not in the workspace", identity.Quote(r.Path))
	}
	plan, err := s.draft(r)
	if err != nil {
		return nil, err
	}
	plan.Title = cmp.Or(r.Title, plan.Title)
	p := &Plan{plan, r}
	s.planFolders(p)
	if len(p.Obstacles) > 0 {
		return nil, fmt.Errorf("nothing was changed, because of %s", strings.Join(s.describe(p.Obstacles), "; "))
	}
	return p, nil
}

// draft returns the plan as the history alone gives it. Plan then checks it against the folders on disk.
func (s Service) draft(r Request) (report.Plan, error) {
	switch r.Action {
	case Restore:
		ref := report.Reference{Path: r.Path, Number: r.Number, Conflict: r.Conflict}
		return workspace.PlanRestore.Do(s.Workspace, ref)
	case Recover:
		query := report.LossQuery{Path: r.Path, Command: r.Command, Actor: r.Actor}
		plan, err := workspace.PlanRecover.Do(s.Workspace, query)
		if plan == nil {
			return report.Plan{}, cmp.Or(err, ErrNotFolder)
		}
		return *plan, err
	case Revert:
		return workspace.PlanRevert.Do(s.Workspace, r.Changes)
	case Undo:
		return s.draftUndo(r)
	case Resolve:
		if !slices.Contains([]report.Way{report.Merge, report.Markers, report.Take, report.Discard}, r.Way) {
			return report.Plan{}, fmt.Errorf("unknown way to resolve: %q", r.Way)
		}
		query := report.ResolveQuery{Path: r.Path, ID: r.Conflict, All: r.All, Way: r.Way}
		return workspace.PlanResolve.Do(s.Workspace, query)
	case TakeBack:
		return workspace.PlanTakeBack.Do(s.Workspace, r.Command)
	}
	return report.Plan{}, fmt.Errorf("unknown action %q", r.Action)
}

func (s Service) draftUndo(r Request) (plan report.Plan, err error) {
	if r.Actor == "" {
		return plan, errNoActor
	}
	if r.Actor, err = s.resolveMe(r.Actor); err != nil { // the title is stored, and others read it
		return plan, err
	}
	plan.Title = "Undo " + string(r.Actor)
	if r.Path != "." {
		plan.Title += " in " + identity.Quote(r.Path)
	}
	shares, err := s.Shares(r.Path, r.Actor, report.ForUndo)
	for _, share := range shares {
		repair := report.Repair{Path: share.Path, Current: share.Current, Undoes: share.Undoes}
		plan.Repairs = append(plan.Repairs, repair.Writing(share.Text, share.Mode))
	}
	return plan, err
}

func (s Service) describe(problems []report.Problem) (lines []string) {
	for _, problem := range problems {
		lines = append(lines, s.Name(problem.Path)+": "+problem.Why)
	}
	return lines
}

// Empty reports whether the plan changes nothing.
func (p *Plan) Empty() bool {
	return len(p.Repairs)+len(p.Make)+len(p.Clear)+len(p.Settle)+len(p.Reopen) == 0
}

// byFile returns the repairs, grouped by file. A file has several if several of its conflicts are merged in turn.
func (p *Plan) byFile() (files [][]report.Repair) {
	for rest := p.Repairs; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Path == rest[0].Path {
			n++
		}
		files = append(files, rest[:n])
		rest = rest[n:]
	}
	return files
}

// netRepairs returns one repair for each file, from what it is now to what its last repair leaves.
func (p *Plan) netRepairs() (repairs []report.Repair) {
	for _, file := range p.byFile() {
		repair := file[len(file)-1]
		repair.Current = file[0].Current
		repairs = append(repairs, repair)
	}
	return repairs
}

// Digest identifies what a plan finds in the files and what it leaves there. A front end passes it back with the user's
// confirmation, so that nothing is done but what was shown.
func (p *Plan) Digest() string {
	sum := sha256.New()
	add := func(s history.State) {
		if s.Hash.Known() {
			s.Version = identity.Version{} // a touch changes nothing that was shown
		}
		fmt.Fprintln(sum, s.Version, s.Hash, s.Mode)
	}
	for _, r := range p.Repairs {
		fmt.Fprintf(sum, "%q", r.Path)
		add(r.Current)
		add(r.Want)
	}
	fmt.Fprintf(sum, "%q %q", p.Settle, p.Reopen)
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

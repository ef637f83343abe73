package authorship

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
)

var (
	// ErrOverlap means that an actor's lines cannot be told from another's.
	ErrOverlap = errors.New("overlaps another actor's change")
	// ErrLost means that content which is needed was not kept.
	ErrLost = errors.New("its earlier content is not in history")
)

// Share is one actor's uncommitted changes to one file.
type Share struct {
	account *Account
	edits   []edit // newest first
	// Mode is what the file would have without these changes.
	Mode fs.FileMode
	// renamedByOther is set if another actor has renamed the file since the changes were made.
	renamedByOther bool
}

// edit is one or more of the actor's steps with nobody else's in between.
type edit struct {
	before, after Text
	from          string // the old path, if it is a rename
}

// Share picks out one actor's uncommitted changes, and returns nil if there are none. If since is not nil, the actor's
// changes after that time count even if all they did was to remove others' uncommitted work.
func (a *Account) Share(actor identity.Actor, since *time.Time) *Share {
	isLate := func(step Step) bool { return since != nil && step.Time.After(*since) && !step.Restores }
	r := a.extentOf(actor, isLate)
	share := &Share{account: a, Mode: a.State.Mode}
	if len(r.early) > 0 {
		share.edits = append(share.edits, edit{before: a.Without(r.early), after: a.Now})
	}
	adjoins := false // whether the previous step was the actor's, so that this one can join its edit
	renamed := false
	for step := range a.authored() {
		own := isBy(step, actor)
		if step.Undoes == actor || step.ID < r.oldest {
			break
		}
		var before Text
		if own && step.ID < r.whole && step.Path == a.Path && !isLate(step) {
			before = a.lessUncommitted(step, r)
		} else if own {
			before = step.Old()
		}
		switch last := len(share.edits) - 1; {
		case !own:
			adjoins = false
			renamed = renamed || step.Op == history.MoveIn && !a.hasCommitted(step)
			continue
		case step.Op == history.MoveIn:
			share.edits = append(share.edits, edit{after: step.Old(), from: step.Other})
			adjoins = false
		case adjoins && share.edits[last].before == step.New():
			share.edits[last].before = before
		default:
			share.edits = append(share.edits, edit{before: before, after: step.New()})
			adjoins = true
		}
		// The mode goes back with the step, unless a chmod has changed it since.
		edited := step.Before.Exists() && step.After.Exists() && step.Before.Mode.Type() == step.After.Mode.Type()
		share.renamedByOther = renamed && step.Path != a.Path
		if !edited || step.After.Mode == share.Mode {
			share.Mode = step.Before.Mode
		}
	}
	if len(share.edits) == 0 {
		return nil
	}
	return share
}

// NoShare returns the share of an actor who has changed no line.
func (a *Account) NoShare() *Share { return &Share{account: a, Mode: a.State.Mode} }

// Without returns the current content with the given lines as they were committed.
func (a *Account) Without(lines []Line) Text {
	if a.Now.Lost || a.Base.Lost {
		return Text{Exists: true, Lost: true}
	}
	added, removed := map[int]bool{}, map[int]bool{}
	for _, line := range lines {
		if line.Removed {
			removed[line.Number] = true
		} else {
			added[line.Number] = true
		}
	}
	var out strings.Builder
	base, now := split(a.Base), split(a.Now)
	done := 0
	for _, h := range merge.Diff(base, now) {
		out.WriteString(strings.Join(now[done:h.NewStart], ""))
		for i := h.OldStart; i < h.OldEnd; i++ {
			if removed[i] {
				out.WriteString(base[i])
			}
		}
		for i := h.NewStart; i < h.NewEnd; i++ {
			if !added[i] {
				out.WriteString(now[i])
			}
		}
		done = h.NewEnd
	}
	out.WriteString(strings.Join(now[done:], ""))
	return Text{Content: out.String(), Exists: a.Base.Exists || out.Len() > 0}
}

// Undone returns the current content less this share.
func (s *Share) Undone() (text Text, err error) {
	text = s.account.Now
	for _, e := range s.edits {
		text, err = Apply(e.after, e.before, text)
		if err != nil || e.from != "" {
			break // what came before a rename is undone under the old name
		}
	}
	return text, err
}

// Alone returns the committed content with only this share applied.
func (s *Share) Alone() (text Text, err error) {
	if s.renamedByOther {
		return Text{}, ErrOverlap
	}
	text = s.account.Base
	for _, e := range s.edits {
		if e.from != "" {
			text = s.account.committed(s.account.entry(e.from))
		}
	}
	for _, e := range slices.Backward(s.edits) {
		switch {
		case e.from != "" && !text.Exists:
			return Text{}, ErrOverlap // it renamed a file that someone else created
		case e.from == "" && !e.after.Exists && !s.account.Now.Exists:
			text = Text{} // a removal takes every line, whoever wrote it
		case e.from == "":
			if text, err = Apply(e.before, e.after, text); err != nil {
				return Text{}, err
			}
		}
	}
	return text, nil
}

// Diff shows the share: against the commit if it stands alone, else change by change.
func (s *Share) Diff() string {
	edits := s.edits
	if alone, err := s.Alone(); err == nil {
		edits = []edit{{before: s.account.Base, after: alone}}
	}
	var out strings.Builder
	for _, e := range slices.Backward(edits) {
		out.WriteString(Unified(s.account.Path, e.before, e.after))
	}
	return out.String()
}

// Unified formats the change of one file as a patch.
func Unified(path string, before, after Text) string {
	label := func(prefix string, text Text) string {
		if !text.Exists {
			return "/dev/null"
		}
		return identity.Quote(prefix + path)
	}
	if before.Lost || after.Lost {
		return "The content of " + identity.Quote(path) + " was not kept, so the change cannot be shown\n"
	}
	return merge.Unified(label("a/", before), label("b/", after), before.Content, after.Content)
}

// Apply makes to text the change that turned from into to.
func Apply(from, to, text Text) (Text, error) {
	switch {
	case to.Lost || from.Lost && to.Exists:
		return Text{}, ErrLost
	case text == from || text == to:
		return to, nil
	case text.Lost:
		return Text{}, ErrLost
	case !from.Exists || !to.Exists || !text.Exists:
		return Text{}, ErrOverlap
	}
	merged, clean := merge.Merge(from.Content, text.Content, to.Content, merge.Options{Adjacent: true})
	if !clean {
		return Text{}, ErrOverlap
	}
	return Text{Content: merged, Exists: true}, nil
}

// Package authorship works out, from history and git, whose uncommitted lines a file holds, and separates one actor's
// changes from the rest.
//
// A Trail (steps.go) walks a file's changes backwards, and loads their texts. An Account (account.go) adds what is
// committed. From that come the author of each uncommitted Line (lines.go), as in `git blame`, and each actor's Share
// (share.go), which can be undone or committed alone.
package authorship

import (
	"iter"
	"slices"
	"sync"
	"unsafe"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
)

const (
	// restoreLookBack is how many changes back the content that git or dshfs restores is looked for.
	restoreLookBack = 64
	// remedyLookBack is the same for a remedy, for which the user can name any earlier content.
	remedyLookBack = 1024
	// A long walk loads the contents of batchSteps steps at once, each of at most batchedSize bytes.
	batchSteps, batchedSize = 32, 256 << 10
)

// Text is the content of a file at one moment.
type Text struct {
	Content string
	Exists  bool
	// Lost is set if the file existed but its content was not kept.
	Lost bool
}

// Trail is a file as it is now, with the history that led to it.
type Trail struct {
	Store *history.Store
	Path  string
	State history.State
	Now   Text
	// Follow, if set, returns the trail of another path. It is needed for content that a rename has taken there.
	Follow func(path string) *Trail

	// known holds content that is at hand, whether or not it is in the store.
	known  map[history.Hash]string
	recent recentContents
	// moved has, by version, a function that loads content from the path to which it was renamed. History stores no
	// content when a folder is renamed.
	moved map[identity.Version]func() Text
}

// Step is one change on a trail. Its texts are loaded on demand.
type Step struct {
	history.Change
	trail *Trail
	// whole is a state whose content starts with the step's result: that result itself, or the file after the appends
	// that followed. History stores no content for an append, so it is cut out of this.
	whole history.State
	// texts are the step's old and new text, if it is one author's part of a change. See split.go.
	texts *[2]Text
}

// Know gives the trail a content that may not be in the store, and returns its hash.
func (t *Trail) Know(content string) history.Hash {
	hash := history.Sum([]byte(content))
	if t.known == nil {
		t.known = map[history.Hash]string{}
	}
	t.known[hash] = content
	return hash
}

// Load returns the content of a state. It is Lost unless it is the current one, was given to Know, or is stored.
func (t *Trail) Load(state history.State) Text {
	if !state.Exists() {
		return Text{}
	}
	if state.SameBytes(t.State) {
		return t.Now
	}
	if content, ok := t.known[state.Hash]; ok {
		return Text{Content: content, Exists: true}
	}
	if content, ok := t.recent.find(state.Hash); ok {
		return Text{Content: content, Exists: true}
	}
	if content, ok := t.stored(state.Hash); ok {
		t.recent.add(loaded{state.Hash, content})
		return Text{Content: content, Exists: true}
	}
	if load := t.moved[state.Version]; load != nil {
		return load()
	}
	return Text{Exists: true, Lost: state.Version.Size > 0}
}

func (t *Trail) stored(hash history.Hash) (string, bool) {
	content, ok := t.Store.Get(hash)
	return unsafe.String(unsafe.SliceData(content), len(content)), ok // nobody else has these bytes
}

// loadBatch loads the contents that the steps replaced, in parallel.
func (t *Trail) loadBatch(steps []Step) {
	batch := make([]loaded, len(steps))
	var all sync.WaitGroup
	for i, step := range steps {
		if step.Op == history.Write && step.Before.Version.Size <= batchedSize {
			all.Go(func() {
				if content, ok := t.stored(step.Before.Hash); ok {
					batch[i] = loaded{step.Before.Hash, content}
				}
			})
		}
	}
	all.Wait()
	t.recent.add(batch...)
}

// Find is Load for a state that may be known only by its version, or may have been appended to.
func (t *Trail) Find(state history.State) Text {
	text := t.Load(state)
	if !text.Lost {
		return text
	}
	for step := range t.Steps() {
		if step.Before.SameBytes(state) {
			return step.Old()
		}
		if step.After.Exists() && step.After.Version.CtimeNs < state.Version.CtimeNs {
			break
		}
	}
	return text
}

// Steps returns every change, newest first.
func (t *Trail) Steps() iter.Seq[Step] {
	return func(yield func(Step) bool) {
		whole, expected := t.State, t.State
		newest := true
		for c := range t.Store.Changes(t.Path) {
			// A save can remove the file and create it anew. Its trail then starts from the old content, so the record
			// of that removal is left out.
			halfSaved := newest && t.State.Exists() && !c.After.Exists() && c.Before.SameBytes(t.State)
			newest = false
			if halfSaved {
				continue
			}
			if !mayEqual(c.After, expected) {
				whole = c.After
			}
			if c.Op == history.MoveOut && t.Follow != nil {
				t.noteMove(c)
			}
			if !yield(Step{Change: c, trail: t, whole: whole}) {
				return
			}
			switch c.Op {
			case history.MoveIn:
			case history.Append:
				expected = c.Before
			default:
				whole, expected = c.Before, c.Before
			}
		}
	}
}

func (t *Trail) noteMove(c history.Change) {
	if t.moved == nil {
		t.moved = map[identity.Version]func() Text{}
	}
	t.moved[c.Before.Version] = sync.OnceValue(func() Text { return t.Follow(c.Other).Find(c.Before) })
}

func mayEqual(a, b history.State) bool {
	if a.Hash.Known() && b.Hash.Known() {
		return a.Hash == b.Hash
	}
	return a.Exists() == b.Exists() && a.Version.Size == b.Version.Size
}

// New returns the content that the step left.
func (s Step) New() Text {
	if s.texts != nil {
		return s.texts[1]
	}
	if !s.After.Exists() {
		return Text{}
	}
	if text := s.trail.Load(s.whole); !text.Lost && int64(len(text.Content)) >= s.After.Version.Size {
		return Text{Content: text.Content[:s.After.Version.Size], Exists: true}
	}
	return s.trail.Load(s.After)
}

// Old returns the content that the step found. A rename found the same content under another name.
func (s Step) Old() Text {
	if s.texts != nil {
		return s.texts[0]
	}
	switch s.Op {
	case history.MoveIn:
		return s.New()
	case history.Append:
		if text := s.New(); !text.Lost && int64(len(text.Content)) >= s.Before.Version.Size {
			return Text{Content: text.Content[:s.Before.Version.Size], Exists: true}
		}
	}
	return s.trail.Load(s.Before)
}

// withoutDetours is Steps before until, without the detours. A detour is a run of steps that a restoring step takes
// back exactly: after a stash and its pop, or an undo and its restore, the file is as it was. Each step comes with the
// earlier steps that have been read ahead, which for a restoring step are as many as it looks back.
func (t *Trail) withoutDetours(until history.ID) iter.Seq2[Step, []Step] {
	return func(yield func(Step, []Step) bool) {
		next, stop := iter.Pull(t.Steps())
		defer stop()
		var ahead []Step
		// readAhead fills ahead up to the index n, if there are that many steps.
		readAhead := func(n int) {
			for len(ahead) <= n {
				step, ok := next()
				if !ok {
					return
				}
				if step.ID < until {
					ahead = append(ahead, step)
				}
			}
		}
		for walked := 0; ; walked++ {
			readAhead(0)
			if len(ahead) == 0 {
				return
			}
			if walked > 0 && walked%batchSteps == 0 {
				readAhead(batchSteps - 1)
				t.loadBatch(ahead[:min(batchSteps, len(ahead))])
			}
			step, skip := ahead[0], 0
			if step.Restores {
				readAhead(step.lookBack())
				skip = detour(step, ahead[1:])
			}
			// git ends a detour only if it had set that state aside. What it checks out of a commit is a change by
			// whoever ran it.
			if skip > 0 && step.Program != identity.Self && step.Operation == "" && !ahead[skip].SetsAside {
				skip = 0
			}
			if skip > 0 && ahead[skip].Op == history.MoveIn {
				return // the rest is the past of another name
			}
			if skip == 0 {
				if !yield(step, ahead[1:]) {
					return
				}
			}
			ahead = ahead[skip+1:]
		}
	}
}

// lookBack returns how many earlier steps a restoring step is compared with.
func (s Step) lookBack() int {
	if s.Operation != "" {
		return remedyLookBack
	}
	return restoreLookBack
}

// detour returns how many of the earlier steps a restoring step takes back exactly.
func detour(step Step, earlier []Step) int {
	returnsTo := func(e Step) bool {
		return e.Before.Hash.Same(step.After.Hash) || !e.Before.Exists() && !step.After.Exists()
	}
	// A remedy that takes back another goes back to just before that one, even if the file has had the same bytes
	// since, with other authors.
	for i, e := range slices.Backward(earlier) {
		if step.Reverts != "" && e.Operation == step.Reverts && returnsTo(e) {
			return i + 1
		}
	}
	for i, e := range earlier {
		if step.Undoes != "" && !step.Undoes.Includes(e.Actor) && !e.Restores {
			// An undo takes back only one actor's steps. Even if others' steps cancel out, a commit may have some.
			break
		}
		if returnsTo(e) {
			return i + 1
		}
	}
	return 0
}

package hook

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/scan"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// Without a mount the hooks are the guard. A file tool is judged before it runs. Whatever else has changed
// is found by a scan before and after each call, and is credited to the call that was open meanwhile.

const (
	indexFile, callsFile, lockFile = "index", "calls", "lock"
	// abandonedAfter is when a call whose session has said no more stops being credited with changes.
	abandonedAfter = time.Hour
)

// unmounted is the state that all sessions' hooks share. They take turns, under one lock.
type unmounted struct {
	g     *guard.Guard
	rules func() *scope.Scope
	index index
	calls []openCall
	// overwrites are the news of this session's commands that took back what it had not seen.
	overwrites []string
}

// index is the workspace as of the last scan.
type index struct {
	scan.Index
	// Commit has the content of every file that history knows nothing of, but for those in Uncommitted.
	Commit      string
	Uncommitted map[string]history.Hash
}

// openCall is a call that may be changing files.
type openCall struct {
	identity.Call
	Actor identity.Actor
	Began time.Time
	// Named are the files that its command names, and Contents has the hash of each whole text that it writes.
	Named    []string
	Contents map[string]history.Hash
}

// shared is the content of callsFile.
type shared struct {
	Calls []openCall
	// Overwrites wait here for their actor's next hook that can pass news on.
	Overwrites map[identity.Actor][]string
}

// Guards implements scan.Rules.
func (u *unmounted) Guards(file string) bool { return u.rules().Classify(file) == scope.Guarded }

// Passes implements scan.Rules.
func (u *unmounted) Passes(dir string) bool { return dir == history.Dir || u.rules().Passes(dir) }

func (u *unmounted) has(file string) bool {
	_, found := slices.BinarySearchFunc(u.index.Folders[path.Dir(file)].Files, path.Base(file), func(f scan.File, name string) int {
		return strings.Compare(f.Name, name)
	})
	return found
}

func (x *exchange) withoutMount() (answer Answer, err error) {
	if x.Kind == Before && !slices.ContainsFunc(x.Calls, mayWrite) {
		return answer, nil
	}
	lock, state, err := x.awaitTurn()
	if err != nil {
		return answer, err
	}
	defer lock.Close()
	actor := x.w.Actor()
	u := &unmounted{g: x.g, rules: sync.OnceValue(x.g.MountScope), calls: state.Calls, overwrites: state.Overwrites[actor]}
	x.unmounted = u
	x.recall()
	if x.Kind == After {
		x.openLate()
	}
	if err := x.scan(); err != nil {
		return answer, err
	}
	answer = x.answer()
	x.updateCalls(answer.Block != "")
	state.Calls, state.Overwrites[actor] = u.calls, u.overwrites
	if len(u.overwrites) == 0 {
		delete(state.Overwrites, actor)
	}
	return answer, errors.Join(store(x.g, callsFile, state), x.remember())
}

func mayWrite(c Call) bool { return c.Command != "" || len(c.Writes) > 0 }

// awaitTurn takes the lock. A file tool also waits for another session's on the same file, which has been judged but has not written yet.
func (x *exchange) awaitTurn() (*flock.Flock, shared, error) {
	if err := x.g.State().MkdirAll(guard.SessionsDir, 0o700); err != nil {
		return nil, shared{}, err
	}
	lock := flock.New(x.g.State().Path(path.Join(guard.SessionsDir, lockFile)))
	for deadline := time.Now().Add(longestCall); ; time.Sleep(callPoll) {
		if err := lock.Lock(); err != nil {
			return nil, shared{}, err
		}
		state, _ := load[shared](x.g, callsFile)
		if state.Overwrites == nil {
			state.Overwrites = map[identity.Actor][]string{}
		}
		if x.Kind != Before || time.Now().After(deadline) || !slices.ContainsFunc(state.Calls, x.mustWaitFor) {
			return lock, state, nil
		}
		lock.Close()
	}
}

func (x *exchange) mustWaitFor(other openCall) bool {
	writesSameFile := func(c Call) bool {
		return slices.ContainsFunc(c.Writes, func(w Write) bool { return slices.Contains(other.Paths, w.Path) })
	}
	return other.Writes && other.Actor != x.w.Actor() && time.Since(other.Began) < longestCall && slices.ContainsFunc(x.Calls, writesSameFile)
}

func (x *exchange) open(c Call) openCall {
	open := openCall{Call: asAnnounced(c), Actor: x.w.Actor(), Began: time.Now(), Named: x.namedBy(c), Contents: map[string]history.Hash{}}
	for _, write := range c.Writes {
		if !write.Edit && !write.Delete {
			open.Contents[write.Path] = history.Sum([]byte(write.Content))
		}
	}
	return open
}

// openLate covers a file tool whose Before was not heard. Its whole text shows that it did write.
func (x *exchange) openLate() {
	for _, c := range x.Calls {
		if late := x.open(c); len(late.Contents) > 0 && !slices.ContainsFunc(x.unmounted.calls, func(o openCall) bool { return late.Is(o.Call) }) {
			x.unmounted.calls = append(x.unmounted.calls, late)
		}
	}
}

func (x *exchange) updateCalls(blocked bool) {
	u := x.unmounted
	u.calls = slices.DeleteFunc(u.calls, func(open openCall) bool {
		reported := slices.ContainsFunc(x.Calls, func(c Call) bool { return asAnnounced(c).Is(open.Call) })
		ended := open.Actor == x.w.Actor() && (reported || x.Kind != Before && x.Kind != After)
		return ended || time.Since(open.Began) > abandonedAfter
	})
	for _, c := range x.Calls {
		if x.Kind == Before && !blocked && mayWrite(c) {
			u.calls = append(u.calls, x.open(c))
		}
	}
}

// scan records what has changed since the last one.
func (x *exchange) scan() error {
	u := x.unmounted
	old, known := load[index](x.g, indexFile)
	next, changes, differs := scan.Scan(x.g.Dir, old.Index, u)
	u.index = index{next, old.Commit, old.Uncommitted}
	var err error
	if known {
		err = x.record(changes)
	} else {
		err = u.takeStock(changes)
	}
	if err != nil || !differs {
		return err
	}
	return store(x.g, indexFile, u.index)
}

// takeStock stores what git does not have, at the first scan. Nothing could bring it back once a command has replaced it.
func (u *unmounted) takeStock(files []scan.Change) error {
	var committed map[string]bool
	u.index.Commit, committed = u.g.Repos.Unchanged()
	u.index.Uncommitted = map[string]history.Hash{}
	recorded, err := u.g.History.Paths("")
	for _, file := range recorded {
		if err == nil && u.Guards(file) {
			_, err = u.g.RecordFound(guard.Found{Path: file})
		}
	}
	for _, file := range files {
		if err == nil && !committed[file.Path] {
			var mark guard.Mark
			mark, err = u.g.Preserve(file.Path)
			u.index.Uncommitted[file.Path] = mark.Hash
		}
	}
	return err
}

func (x *exchange) record(changes []scan.Change) error {
	u, renames := x.unmounted, scan.Renames(changes)
	left := map[string]bool{}
	for _, from := range renames {
		left[from] = true
	}
	for _, c := range changes {
		if left[c.Path] {
			continue
		}
		found := guard.Found{Path: c.Path, Commit: u.index.Commit, From: renames[c.Path]}
		if c.Was.Exists() {
			found.Was = guard.Mark{Version: c.Was.Version(), Mode: c.Was.Mode, Hash: u.index.Uncommitted[c.Path]}
		}
		if call, sure := x.author(c); call != nil {
			found.By, found.Presumed = guard.Absent(call.Actor), !sure
			found.ByGit = runsGit(call.Command, treeVerbs...)
			found.Command = strconv.FormatUint(uint64(uint32(call.Began.UnixNano())), 16)
			if call.Actor == x.w.Actor() && x.hasSession {
				found.By = x.w
			}
		}
		overwrite, err := x.g.RecordFound(found)
		if err != nil {
			return fmt.Errorf("cannot record the change of %s: %w", identity.Quote(c.Path), err)
		}
		if overwrite != nil && found.By == x.w {
			u.overwrites = append(u.overwrites, overwrite.BriefAfterwards(x.name(c.Path)))
		}
	}
	return nil
}

// author returns the open call that has most likely made a change, or nil. Only a file tool is sure: a person may save while a command runs.
func (x *exchange) author(c scan.Change) (best *openCall, sure bool) {
	rank := 0
	for i, open := range x.unmounted.calls {
		own := 0
		if open.Actor == x.w.Actor() {
			own = 1 // the command that has just ended, before one that is still running
		}
		fit := 0
		switch hash, whole := open.Contents[c.Path]; {
		case whole:
			if mark, _ := x.g.Preserve(c.Path); mark.Hash == hash || time.Since(open.Began) < longestCall {
				fit = 6
			}
		case open.Writes && slices.Contains(open.Paths, c.Path):
			fit = 6
		case slices.Contains(open.Named, c.Path):
			fit = 4
		case open.Command != "":
			fit = 2
		}
		if fit > 0 && fit+own >= rank {
			best, rank, sure = &x.unmounted.calls[i], fit+own, fit == 6
		}
	}
	return best, sure
}

// treeVerbs are git's commands that change the working tree.
var treeVerbs = strings.Fields("checkout switch restore reset clean stash merge rebase pull cherry-pick revert apply am")

// runsGit reports whether a command seems to run one of git's subcommands.
func runsGit(command string, verbs ...string) bool {
	for part := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(";|&()\n", r) }) {
		words := strings.Fields(part)
		if at := slices.Index(words, identity.Git); at >= 0 && slices.Contains(verbs, identity.FirstOperand(words[at:])) {
			return true
		}
	}
	return false
}

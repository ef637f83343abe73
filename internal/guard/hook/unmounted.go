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

// Without a mount the hooks are the guard. A file tool is judged before it runs. Any other change is found by a scan
// before and after each call, and is recorded as the work of the call that was open meanwhile.

const (
	indexFile, callsFile, lockFile = "index", "calls", "lock"
	// abandonedAfter is when a call with no After counts as ended, as when its harness was killed.
	abandonedAfter = time.Hour
)

// unmounted is what one hook knows of a workspace that is not mounted. It is loaded and stored under one lock.
type unmounted struct {
	g     *guard.Guard
	rules func() *scope.Scope
	index index
	calls []openCall
	// overwrites are notices for this session, of its commands that have overwritten changes which it had not seen.
	overwrites []string
}

func newUnmounted(g *guard.Guard, state shared) *unmounted {
	return &unmounted{g: g, rules: sync.OnceValue(g.MountScope), calls: state.Calls}
}

// index is the workspace as of the last scan.
type index struct {
	scan.Index
	// A file with no record in history is as Commit has it, unless Uncommitted has the hash of another content.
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
	// Overwrites wait here for their actor's next hook that can pass notices on.
	Overwrites map[identity.Actor][]string
}

// Guards implements scan.Rules.
func (u *unmounted) Guards(file string) bool { return u.rules().Classify(file) == scope.Guarded }

// Skips implements scan.Rules.
func (u *unmounted) Skips(dir string) bool { return dir == history.Dir || u.rules().Passes(dir) }

func (u *unmounted) has(file string) bool {
	byName := func(f scan.File, name string) int { return strings.Compare(f.Name, name) }
	_, found := slices.BinarySearchFunc(u.index.Folders[path.Dir(file)].Files, path.Base(file), byName)
	return found
}

func (x *exchange) withoutMount() (answer Answer, err error) {
	if x.Kind == Before && !slices.ContainsFunc(x.Calls, mayWrite) {
		return answer, nil
	}
	lock, state, err := x.lockState()
	if err != nil {
		return answer, err
	}
	defer lock.Close()
	actor := x.w.Actor()
	u := newUnmounted(x.g, state)
	u.overwrites = state.Overwrites[actor]
	x.unmounted = u
	x.loadActor()
	if x.Kind == After {
		x.openLate()
	}
	if err := x.scan(); err != nil {
		return answer, err
	}
	answer = x.answer()
	x.updateCalls(answer.Block != "")
	state.Calls = u.calls
	state.Overwrites[actor] = u.overwrites
	if len(u.overwrites) == 0 {
		delete(state.Overwrites, actor)
	}
	return answer, errors.Join(store(x.g, callsFile, state), x.storeActor())
}

func mayWrite(c Call) bool { return c.Command != "" || len(c.Writes) > 0 }

// lockState takes the lock, and loads the shared state. A file tool also waits for another session's tool on the same
// file, which has been judged but has not written yet.
func (x *exchange) lockState() (*flock.Flock, shared, error) {
	if err := x.g.StateRoot().MkdirAll(guard.SessionsDir, 0o700); err != nil {
		return nil, shared{}, err
	}
	lock := flock.New(x.g.StateRoot().Path(path.Join(guard.SessionsDir, lockFile)))
	for deadline := time.Now().Add(callTimeout); ; time.Sleep(callPoll) {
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
	isOthersWrite := other.Writes && other.Actor != x.w.Actor()
	return isOthersWrite && time.Since(other.Began) < callTimeout && slices.ContainsFunc(x.Calls, writesSameFile)
}

func (x *exchange) open(c Call) openCall {
	open := openCall{
		Call: asAnnounced(c), Actor: x.w.Actor(), Began: time.Now(),
		Named: x.namedBy(c), Contents: map[string]history.Hash{},
	}
	for _, write := range c.Writes {
		if !write.Edit && !write.Delete {
			open.Contents[write.Path] = history.Sum([]byte(write.Content))
		}
	}
	return open
}

// openLate opens, at its After, a call whose Before was not reported. It does so only for a tool that writes whole
// texts, since only the text can show that a change was that tool's.
func (x *exchange) openLate() {
	for _, c := range x.Calls {
		late := x.open(c)
		isOpen := slices.ContainsFunc(x.unmounted.calls, func(o openCall) bool { return late.Is(o.Call) })
		if len(late.Contents) > 0 && !isOpen {
			x.unmounted.calls = append(x.unmounted.calls, late)
		}
	}
}

// updateCalls drops the open calls that this event ends, and adds those that it begins.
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
		err = u.storeUncommitted(changes)
	}
	if err != nil || !differs {
		return err
	}
	return store(x.g, indexFile, u.index)
}

// storeUncommitted stores, at the first scan, the content that git does not have. Nothing else could bring that back
// once a command has replaced it.
func (u *unmounted) storeUncommitted(files []scan.Change) error {
	var committed map[string]bool
	u.index.Commit, committed = u.g.Repos.Unchanged()
	u.index.Uncommitted = map[string]history.Hash{}
	recorded, err := u.g.History.Paths("")
	if err != nil {
		return err
	}
	// A file with earlier records may have changed since the last of them.
	for _, file := range recorded {
		if !u.Guards(file) {
			continue
		}
		if _, err := u.g.RecordFound(guard.FoundChange{Path: file}); err != nil {
			return err
		}
	}
	for _, file := range files {
		if committed[file.Path] {
			continue
		}
		mark, err := u.g.StoreContent(file.Path)
		if err != nil {
			return err
		}
		u.index.Uncommitted[file.Path] = mark.Hash
	}
	return nil
}

func (x *exchange) record(changes []scan.Change) error {
	u := x.unmounted
	renames := scan.Renames(changes)
	left := map[string]bool{} // the old names of renamed files, which are recorded with the new ones
	for _, from := range renames {
		left[from] = true
	}
	for _, c := range changes {
		if left[c.Path] {
			continue
		}
		found := guard.FoundChange{Path: c.Path, Commit: u.index.Commit, From: renames[c.Path]}
		if c.Was.Exists() {
			found.Was = guard.Mark{Version: c.Was.Version(), Mode: c.Was.Mode, Hash: u.index.Uncommitted[c.Path]}
		}
		if call, sure := x.author(c); call != nil {
			found.By, found.Presumed = guard.WriterFor(call.Actor), !sure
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

// match is how strongly a call is tied to a changed file.
type match int

const (
	noMatch match = iota
	anyCommand
	namesFile
	writesFile
)

// author returns the open call that has most likely made a change, or nil. That is sure only for a file tool, since
// a person may save a file while a command runs.
func (x *exchange) author(c scan.Change) (best *openCall, sure bool) {
	bestMatch, bestIsOwn := noMatch, false
	for i, open := range x.unmounted.calls {
		m := x.match(open, c.Path)
		// Among equals, this session's call, which has just ended, wins over another's that is still running.
		isOwn := open.Actor == x.w.Actor()
		if m > bestMatch || m != noMatch && m == bestMatch && (isOwn || !bestIsOwn) {
			best, bestMatch, bestIsOwn = &x.unmounted.calls[i], m, isOwn
		}
	}
	return best, bestMatch == writesFile
}

func (x *exchange) match(open openCall, file string) match {
	hash, writesWhole := open.Contents[file]
	switch {
	case writesWhole:
		mark, _ := x.g.StoreContent(file)
		if mark.Hash == hash || time.Since(open.Began) < callTimeout {
			return writesFile
		}
	case open.Writes && slices.Contains(open.Paths, file):
		return writesFile
	case slices.Contains(open.Named, file):
		return namesFile
	case open.Command != "":
		return anyCommand
	}
	return noMatch
}

// treeVerbs are git's commands that change the working tree.
var treeVerbs = []string{
	"checkout", "switch", "restore", "reset", "clean", "stash", "merge", "rebase", "pull", "cherry-pick", "revert",
	"apply", "am",
}

// runsGit reports whether a command seems to run one of git's subcommands.
func runsGit(command string, verbs ...string) bool {
	for part := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(";|&()\n", r) }) {
		words := strings.Fields(part)
		at := slices.Index(words, identity.Git)
		if at >= 0 && slices.Contains(verbs, identity.FirstOperand(words[at:])) {
			return true
		}
	}
	return false
}

package identity

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

const (
	registryVersion = 1
	// maxEntries is how many entries are kept when the file, at twice that many, is rewritten.
	maxEntries = 1024
)

// Entry records that a process runs, or ran, an actor.
type Entry struct {
	Version int   `json:"version"`
	Actor   Actor `json:"actor"`
	// Session is the key of the harness's session. It is empty for an agent that is known by its process alone.
	Session string `json:"session,omitzero"`
	Agent   string `json:"agent"`
	PID     int    `json:"pid"`
	Start   uint64 `json:"start"`
	Title   string `json:"title,omitzero"`
	// Ended is set once the harness has said that the session is over.
	Ended bool `json:"ended,omitzero"`
}

func (e Entry) servedBy(p *Process) bool { return e.PID == p.PID && e.Start == p.Start }

// servedByAncestor reports whether the entry's process is p or one of its ancestors.
func (e Entry) servedByAncestor(p *Process) bool {
	for p != nil && !e.servedBy(p) {
		p = p.Parent
	}
	return p != nil
}

func (e Entry) isSubagent() bool { return e.Actor != e.Actor.Session() }

// Running reports whether the entry's process is still there.
func (e Entry) Running() bool {
	stat, err := readStat(e.PID)
	return e.PID != 0 && err == nil && stat.start == e.Start
}

// Registry remembers which name each agent has been given, so that no other gets that name while history has changes
// under it. Without a mount, all the processes that use a workspace share its file.
type Registry struct {
	// File holds one Entry on each line, oldest first. If it is empty, names last as long as the Registry.
	File string
	// HasWork reports whether history has changes under a name. It may be nil.
	HasWork func(Actor) bool
	// Cipher encrypts titles, which quote a prompt, so that a copy of the checkout does not carry them. It must be
	// set if File is.
	Cipher Cipher
	// Warn gets the reason if a name cannot be stored. It may be nil.
	Warn func(error)

	mu      sync.Mutex
	entries []Entry
	loaded  os.FileInfo // File as it was when entries was last in step with it
}

// Cipher encrypts and decrypts short texts. Either result is empty if there is no key.
type Cipher interface {
	EncryptText(string) string
	DecryptText(string) string
}

// Entries returns the latest entry of each actor, oldest first.
func (r *Registry) Entries() (latest []Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.load()
	listed := map[Actor]bool{}
	for _, e := range slices.Backward(r.entries) {
		if !listed[e.Actor] {
			listed[e.Actor] = true
			latest = append(latest, e)
		}
	}
	slices.Reverse(latest)
	return latest
}

// find returns the latest entry that matches.
func (r *Registry) find(matches func(Entry) bool) (Entry, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.load()
	return r.last(matches)
}

// last is find for a caller that holds r.mu, and has loaded the entries.
func (r *Registry) last(matches func(Entry) bool) (Entry, bool) {
	for _, e := range slices.Backward(r.entries) {
		if matches(e) {
			return e, true
		}
	}
	return Entry{}, false
}

// load reads the file if another process has changed it. It needs r.mu.
func (r *Registry) load() {
	info, err := os.Stat(r.File)
	if err != nil {
		return
	}
	if r.loaded != nil && os.SameFile(info, r.loaded) && info.Size() == r.loaded.Size() {
		return
	}
	data, err := os.ReadFile(r.File)
	if err != nil {
		return
	}
	r.entries, r.loaded = nil, info
	for line := range bytes.Lines(data) {
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil || e.Version != registryVersion || !isActorName(e.Actor) {
			continue
		}
		if e.Title != "" {
			e.Title = r.Cipher.DecryptText(e.Title)
		}
		r.entries = append(r.entries, e)
	}
}

// add stores the entry that choose returns, and returns it. choose runs with r.mu and the file lock held, so two
// processes cannot choose the same new name.
func (r *Registry) add(choose func() Entry) Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	if r.File != "" {
		lock := flock.New(r.File + ".lock")
		err = errors.Join(os.MkdirAll(filepath.Dir(r.File), 0o700), lock.Lock())
		defer lock.Close()
	}
	r.load()
	e := choose()
	e.Version = registryVersion
	if known, _ := r.last(func(other Entry) bool { return other.Actor == e.Actor }); known == e {
		return e
	}
	r.entries = append(r.entries, e)
	if r.File != "" && err == nil {
		err = r.store()
	}
	if err != nil && r.Warn != nil {
		r.Warn(fmt.Errorf("the name %s will be forgotten at the next mount: %w", e.Actor, err))
	}
	return e
}

// store appends the last entry to the file. If the file has grown too long, it is replaced with the latest entries.
func (r *Registry) store() error {
	name, flags, entries := r.File, os.O_APPEND, r.entries[len(r.entries)-1:]
	if len(r.entries) > 2*maxEntries {
		r.entries = slices.Clone(r.entries[len(r.entries)-maxEntries:])
		name, flags, entries = r.File+".new", os.O_TRUNC, r.entries
	}
	var lines []byte
	for _, e := range entries {
		if e.Title != "" {
			e.Title = r.Cipher.EncryptText(e.Title)
		}
		line, _ := json.Marshal(e)
		lines = append(append(lines, '\n'), line...) // a crash may have left half a line before it
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	err = errors.Join(err, file.Close())
	if err == nil && name != r.File {
		err = os.Rename(name, r.File)
	}
	if err == nil {
		r.loaded, err = os.Stat(r.File)
	}
	return err
}

// nextName returns a name that is free: claude, claude-2 and so on, or with the separator "/", claude/1. It needs r.mu.
// A process that has ended with no session and no change, such as `claude --version`, gives its name back.
func (r *Registry) nextName(base, separator string) Actor {
	hasWork := func(name Actor) bool { return r.HasWork != nil && r.HasWork(name) }
	highest := 0
	for _, e := range slices.Backward(r.entries) {
		digits, numbered := strings.CutPrefix(string(e.Actor), base+separator)
		n, _ := strconv.Atoi(digits)
		if !numbered {
			n = 0
		}
		if separator == "-" && string(e.Actor) == base {
			n = 1
		}
		if n > highest && (e.Session != "" || e.Running() || hasWork(e.Actor)) {
			highest = n
		}
	}
	for n := highest + 1; ; n++ {
		name := Actor(base + separator + strconv.Itoa(n))
		if n == 1 && separator == "-" {
			name = Actor(base)
		}
		if !hasWork(name) {
			return name
		}
	}
}

// nameProcess returns the name of an agent that is recognised by its program.
func (r *Registry) nameProcess(p *Process, agent string) Actor {
	return r.add(func() Entry {
		if at := slices.IndexFunc(r.entries, func(e Entry) bool { return e.servedBy(p) }); at >= 0 {
			known, _ := r.last(func(e Entry) bool { return e.Actor == r.entries[at].Actor })
			return known
		}
		return Entry{Actor: r.nextName(agent, "-"), Agent: agent, PID: p.PID, Start: p.Start}
	}).Actor
}

// SetTitle records what an actor's session is about, unless it has a title already.
func (r *Registry) SetTitle(actor Actor, title string) {
	isActor := func(e Entry) bool { return e.Actor == actor }
	if e, known := r.find(isActor); known && e.Title == "" && title != "" {
		r.add(func() Entry {
			e.Title = title
			return e
		})
	}
}

func (r *Registry) setEnded(actor Actor) {
	if e, known := r.find(func(e Entry) bool { return e.Actor == actor }); known {
		r.add(func() Entry {
			e.Ended = true
			return e
		})
	}
}

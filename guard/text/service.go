// Package text reads, writes and edits text files through the guard. Start at Open, and Service's Read, Write and Edit.
//
// It works the same with and without a mount, and finds out at each call. Without one, it is safe against other
// processes that use it or `dshfs write`. Every error is a *guard.Error.
package text

import (
	"path/filepath"
	"sync"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// Service acts for one actor. It is safe for concurrent use.
type Service struct {
	dir    string
	label  identity.Label
	merge  bool
	mounts sync.Map // by workspace: its status, for the flags that it was mounted with

	sizing   sync.Once
	tooLarge error // why commands' changes cannot be recorded without a mount

	mu         sync.Mutex
	workspaces map[workspace.Place]*workspace.Workspace
	// shown keeps recent content for diffs against changes made outside the guard.
	shown     map[history.Hash][]byte
	shownSize int
}

// Open returns a service that resolves relative paths against dir. Paths outside dir work too. Changes are recorded as
// the actor's or, if that is empty, as those of whoever this process counts as.
func Open(dir, actor string) (*Service, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Service{dir: dir, workspaces: map[workspace.Place]*workspace.Workspace{}, shown: map[history.Hash][]byte{}}
	if actor != "" {
		s.label.Session = true
		if s.label.Actor, err = identity.ParseActor(actor); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Close releases the service's connections.
func (s *Service) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ws := range s.workspaces {
		ws.Close()
	}
	clear(s.workspaces)
}

// file is a target in its workspace.
type file struct {
	identity.Target
	ws   *workspace.Workspace
	path string
}

func (s *Service) locate(path string) (file, error) {
	target, err := s.Resolve(path)
	if err != nil {
		return file{}, err
	}
	place, rel := workspace.Locate(target.Key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workspaces[place] == nil {
		s.workspaces[place] = workspace.Open(place, s.label)
	}
	return file{target, s.workspaces[place], rel}, nil
}

func (f file) classify(err error) error { return guard.Classify(f.Display, err) }

// Mounted reports whether the service's folder is in a mounted workspace.
func (s *Service) Mounted() bool {
	f, err := s.locate(".")
	return err == nil && f.ws.Mounted()
}

// Dir returns the service's folder by a name that leads through its mount, if it has one.
func (s *Service) Dir() string {
	if f, err := s.locate("."); err == nil && f.ws.Mounted() {
		if through := filepath.Join(f.ws.Root, f.path); through != f.Key {
			return through
		}
	}
	return s.dir
}

// Env returns the environment entries that make a child process this actor. On
// a mount, the child and the service then share their observations.
func (s *Service) Env() []string {
	if s.label.Actor == "" {
		return nil
	}
	return []string{s.label.Environ()}
}

// Observe tells the mount, if there is one, that the actor has been shown this
// state of a file by other means: in a refusal's diff, or before a restart.
func (s *Service) Observe(path string, mark guard.Mark) error { return s.show(path, mark, false) }

// ObservePart is Observe for a part of the file. That does not let the actor's
// commands overwrite or remove another actor's uncommitted work in it.
func (s *Service) ObservePart(path string, mark guard.Mark) error { return s.show(path, mark, true) }

func (s *Service) show(path string, mark guard.Mark, partial bool) error {
	f, err := s.locate(path)
	if err != nil || !f.ws.Mounted() {
		return err
	}
	_, err = workspace.Show.Do(f.ws, workspace.Observation{Path: f.path, Mark: mark, Partial: partial})
	return f.classify(err)
}

// Seen returns what the mount knows the actor last saw of a file, through the
// service or its child processes. The mark's hash may be unknown.
func (s *Service) Seen(path string) (guard.Mark, bool) {
	f, err := s.locate(path)
	if err != nil || !f.ws.Mounted() {
		return guard.Mark{}, false
	}
	if seen, _ := workspace.Seen.Do(f.ws, f.path); seen != nil {
		return seen.Mark, true
	}
	return guard.Mark{}, false
}

// Refusals returns the mount's refusals of the actor's child processes, each
// once. Their paths are absolute.
func (s *Service) Refusals() []*guard.Refusal {
	f, err := s.locate(".")
	if err != nil || !f.ws.Mounted() {
		return nil
	}
	refusals, _ := workspace.NewRefusals.Do(f.ws, workspace.None{})
	for _, refusal := range refusals {
		refusal.Path = filepath.Join(f.ws.Root, refusal.Path)
	}
	return refusals
}

// Losses returns the actor's uncommitted lines that others' writes have removed on the mount, each once. Their paths
// are absolute.
func (s *Service) Losses() []guard.Loss {
	f, err := s.locate(".")
	if err != nil || !f.ws.Mounted() {
		return nil
	}
	losses, _ := workspace.NewLosses.Do(f.ws, workspace.None{})
	for i := range losses {
		losses[i].Path = filepath.Join(f.ws.Root, losses[i].Path)
	}
	return losses
}

// Unsaved returns the files in which a person has unsaved text, by absolute path, with when that began.
func (s *Service) Unsaved() map[string]time.Time {
	f, err := s.locate(".")
	if err != nil || !f.ws.OptedIn() {
		return nil
	}
	files, _ := workspace.Unsaved.Do(f.ws, workspace.None{})
	absolute := map[string]time.Time{}
	for path, since := range files {
		absolute[filepath.Join(f.ws.Root, path)] = since
	}
	return absolute
}

// Check returns the refusal that a write with this intent would get now, if any. That is recorded like any other.
func (s *Service) Check(path string, intent guard.Intent) error {
	f, err := s.locate(path)
	if err != nil {
		return err
	}
	return s.explain(f, intent, f.ws.Check(f.path, intent))
}

// Changes reports who has changed a file since it had this mark, and how. It
// returns nil if the bytes are the same.
func (s *Service) Changes(path string, seen guard.Mark) (*guard.Refusal, error) {
	f, err := s.locate(path)
	if err != nil {
		return nil, err
	}
	if stat, err := f.ws.Stat(f.path); err != nil || stat.Version == seen.Version {
		return nil, f.classify(err)
	}
	return s.changes(f, seen)
}

func (s *Service) changes(f file, seen guard.Mark) (*guard.Refusal, error) {
	s.mu.Lock()
	content := s.shown[seen.Hash]
	s.mu.Unlock()
	changes, err := workspace.Changes.Do(f.ws, workspace.Observation{Path: f.path, Mark: seen, Content: content})
	if changes != nil {
		changes.Path = f.Display
	}
	return changes, f.classify(err)
}

// Log lists changes, newest first. The query's path is resolved like any other.
func (s *Service) Log(query report.LogQuery) ([]report.Entry, error) {
	f, err := s.locate(query.Path)
	if err != nil {
		return nil, err
	}
	query.Path = f.path
	entries, err := workspace.Log.Do(f.ws, query)
	return entries, f.classify(err)
}

// maxShown bounds the bytes in Service.shown.
const maxShown = 16 << 20

func (s *Service) remember(mark guard.Mark, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, have := s.shown[mark.Hash]; have || len(content) > maxShown/4 {
		return
	}
	for hash, old := range s.shown {
		if s.shownSize+len(content) <= maxShown {
			break
		}
		s.shownSize -= len(old)
		delete(s.shown, hash)
	}
	s.shown[mark.Hash] = content
	s.shownSize += len(content)
}

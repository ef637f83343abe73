package scope

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"time"
)

// A cache such as .venv or .pytest_cache ignores itself. `rm -r` may take its .gitignore
// first, and the rest would then pass for somebody's uncommitted work.

// removedRulesLife is how long the rules of such a .gitignore hold after it is gone.
const removedRulesLife = 10 * time.Second

type removedRules struct {
	patterns []byte
	at       time.Time
}

func (r removedRules) expired() bool { return time.Since(r.at) > removedRulesLife }

// Removing must be called before an ignored file is removed. It remembers the rules of a .gitignore.
func (s *Scope) Removing(file string) {
	if path.Base(file) != ".gitignore" {
		return
	}
	patterns, _ := s.root.ReadFile(file, maxIgnoreFile) // one that cannot be read has no rules
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.removed, func(_ string, r removedRules) bool { return r.expired() })
	s.removed[path.Dir(file)] = removedRules{patterns, time.Now()}
}

// Removed tells s that a folder is gone, so that a new one of its name starts afresh.
func (s *Scope) Removed(dir string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.removed[dir]; known {
		delete(s.removed, dir)
		clear(s.folders)
	}
}

func (s *Scope) ignoreFileOf(dir string) ([]byte, error) {
	patterns, err := s.root.ReadFile(path.Join(dir, ".gitignore"), maxIgnoreFile)
	if last, known := s.removed[dir]; known && errors.Is(err, fs.ErrNotExist) && !last.expired() {
		s.expireSoon()
		return last.patterns, nil
	}
	return patterns, err
}

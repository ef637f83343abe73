// Package scope decides which paths of a workspace are guarded, from git's ignore rules and the configuration. Start at
// Scope.Classify.
package scope

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/git-pkgs/gitignore"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/publish"
)

// Class is how a path is treated.
type Class uint8

const (
	// Free paths pass straight through.
	Free Class = iota
	// Kept paths are ignored files outside ignored folders, such as .env. They get no verdicts. They get history while
	// they are small, and when they are removed.
	Kept
	// Guarded paths get verdicts and history.
	Guarded
)

const (
	// scratchFiles are editors' swap, lock and probe files.
	scratchFiles = ".*.sw[a-px]\n4913\n.#*\n\\#*#\n.dshfs-*.tmp\n"
	// withoutGit stands in for .gitignore where there is no repository.
	withoutGit = "node_modules/\nbower_components/\n.venv/\nvenv/\n__pycache__/\n.tox/\n.mypy_cache/\n" +
		".pytest_cache/\ntarget/\nbuild/\ndist/\nout/\n.gradle/\n.next/\n.cache/\n.hg/\n.svn/\n.jj/\n"

	maxIgnoreFile = 4 << 20
	// nestedDepth is how far into an ignored folder a worktree is looked for, as in .worktrees/feature/login.
	nestedDepth = 3
	maxCached   = 50_000
	// shortExpiry is how long the cache lasts when it may be wrong, as after git has failed to answer.
	shortExpiry = time.Second
)

// Scope classifies the paths of one workspace.
type Scope struct {
	root                   *publish.Root
	dir                    string
	repos                  *gitrepo.Repos
	global                 []byte
	scratch, guard, ignore *gitignore.Matcher

	// unwatched is set once files may change without a call of Changed.
	unwatched atomic.Bool

	mu      sync.Mutex
	folders map[string]*folder
	// removed has the patterns of the ignore files that have just been removed, by folder.
	removed map[string]removedRules
	// expires is when folders is to be cleared. It is zero while that lasts until a change.
	expires time.Time
}

// folder is what applies to the entries of one folder.
type folder struct {
	rules *rules
	// prefix is the folder's path from the top of its repository, with a slash.
	prefix string
	// ignored is set if git ignores the folder, and committed if HEAD has it all the same.
	ignored, committed bool
	// depth is how far below the outermost ignored folder it is.
	depth int
	// unknown is set if some of its rules could not be read. Nothing in it is then ignored.
	unknown bool
	// inHead caches, for ignored entries, whether HEAD has them.
	inHead map[string]bool
}

// rules is a stack of ignore files, outermost first.
type rules struct {
	files   []ignoreFile
	matcher gitignore.Matcher
}

type ignoreFile struct {
	patterns []byte
	dir      string
}

// New returns the scope of the workspace at root, whose real path is dir.
// It runs git there, so call it before dir is mounted.
func New(root *publish.Root, dir string, repos *gitrepo.Repos, cfg config.Config) *Scope {
	return &Scope{
		root: root, dir: dir, repos: repos, global: gitrepo.GlobalExcludes(dir), folders: map[string]*folder{},
		removed: map[string]removedRules{},
		scratch: matcherOf([]config.Pattern{scratchFiles}), guard: matcherOf(cfg.Guard), ignore: matcherOf(cfg.Ignore),
	}
}

func matcherOf(patterns []config.Pattern) *gitignore.Matcher {
	matcher := &gitignore.Matcher{}
	for _, pattern := range patterns {
		matcher.AddPatterns([]byte(pattern), "")
	}
	return matcher
}

func inGit(file string) bool { return strings.Contains("/"+file+"/", "/.git/") }

// Classify returns the class of a file, whether or not it exists.
func (s *Scope) Classify(file string) Class {
	switch {
	case inGit(file):
		return Free
	case s.guard.MatchPath(file, false):
		return Guarded
	case s.ignore.MatchPath(file, false) || s.scratch.MatchPath(path.Base(file), false):
		return Free
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	parent := s.folder(path.Dir(file))
	switch ignored, committed := s.entry(parent, file, false); {
	case !ignored || committed:
		return Guarded
	case parent.ignored:
		return Free
	}
	return Kept
}

// InRepository reports whether file is, or is in, the .git of a checkout that is guarded. git's lock files do not
// count.
func (s *Scope) InRepository(file string) bool {
	top, _, found := strings.Cut("/"+file+"/", "/.git/")
	return found && path.Ext(file) != ".lock" && (top == "" || !s.Passes(top[1:]))
}

// Passes reports whether the files in the folder dir are Free, apart from any that the configuration names.
func (s *Scope) Passes(dir string) bool {
	if inGit(dir) {
		return true
	}
	if s.guard.MatchPath(dir, true) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	f := s.folder(dir)
	return s.ignore.MatchPath(dir, true) || f.ignored && !f.committed
}

// Changed tells s that file was written, created or removed.
func (s *Scope) Changed(file string) {
	if DependsOn(file) {
		s.Forget()
	}
}

// DependsOn reports whether a change of file can change the class of others. That includes git's index, which git
// rewrites after HEAD has moved, since a file that is committed is guarded even if it is ignored.
func DependsOn(file string) bool {
	name := path.Base(file)
	if name == ".gitignore" || name == ".git" {
		return true
	}
	return inGit(file) && (name == "index" || name == "HEAD" || name == "exclude")
}

// Forget drops what s has read from the disk.
func (s *Scope) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.folders)
}

// Unwatched tells s that files may change without a call of Changed. It takes no lock.
func (s *Scope) Unwatched() { s.unwatched.Store(true) }

// expire clears the cache if its time is up.
func (s *Scope) expire() {
	if !s.expires.IsZero() && time.Now().After(s.expires) {
		clear(s.folders)
		s.expires = time.Time{}
	}
	if s.unwatched.Load() {
		s.expireSoon()
	}
}

// expireSoon has the cache cleared within shortExpiry.
func (s *Scope) expireSoon() {
	if s.expires.IsZero() {
		s.expires = time.Now().Add(shortExpiry)
	}
}

// entry reports whether git ignores a file or folder and, if so, whether HEAD has it all the same. Ignore patterns do
// not affect what is committed.
func (s *Scope) entry(parent *folder, file string, isDir bool) (ignored, committed bool) {
	name := path.Base(file)
	if parent.ignored && !parent.committed {
		return true, false
	}
	if parent.unknown || !parent.ignored && !parent.rules.matcher.MatchPath(parent.prefix+name, isDir) {
		return false, false
	}
	committed, known := parent.inHead[name]
	if !known {
		head := s.repos.Head(file)
		committed = head.Exists || head.Folder
		if head.Err != nil {
			s.expireSoon()
		}
		if parent.inHead == nil || len(parent.inHead) == maxCached {
			parent.inHead = map[string]bool{}
		}
		parent.inHead[name] = committed
	}
	return true, committed
}

// folder returns what applies in dir, from the cache if it can.
func (s *Scope) folder(dir string) *folder {
	if f := s.folders[dir]; f != nil {
		return f
	}
	var f *folder
	if dir == "." {
		f = s.outermost()
	} else {
		parent := s.folder(path.Dir(dir))
		f = &folder{rules: parent.rules, prefix: parent.prefix + path.Base(dir) + "/", unknown: parent.unknown}
		f.ignored, f.committed = s.entry(parent, dir, true)
		if parent.ignored {
			f.depth = parent.depth + 1
		}
	}
	// A worktree has its own rules even in an ignored folder. A clone there is a dependency, such as vendor/x.
	if !f.ignored || f.depth <= nestedDepth {
		marker, err := s.root.Stat(path.Join(dir, ".git"))
		f.add(nil, err)
		if marker.Exists() && (!f.ignored || !marker.Mode.IsDir()) {
			f = s.topOfRepository(s.root.Path(dir))
		}
	}
	if !f.ignored {
		f.add(s.ignoreFileOf(dir))
	}
	if f.unknown {
		s.expireSoon()
	}
	if len(s.folders) == maxCached {
		clear(s.folders)
	}
	s.folders[dir] = f
	return f
}

// outermost returns the rules that reach the workspace from above.
func (s *Scope) outermost() *folder {
	if s.repos.Above == "" {
		f := &folder{rules: &rules{}}
		f.add([]byte(withoutGit), nil)
		return f
	}
	f := s.topOfRepository(s.repos.Above)
	below, _ := identity.Within(s.repos.Above, s.dir)
	for name := range strings.SplitSeq(below, "/") {
		f.add(os.ReadFile(filepath.Join(s.repos.Above, f.prefix, ".gitignore")))
		f.prefix += name + "/"
	}
	if f.rules.matcher.Match(f.prefix) {
		// The enclosing repository ignores the whole workspace. Nobody mounts a folder to leave it unguarded.
		f = &folder{rules: &rules{}}
		f.add([]byte(withoutGit), nil)
	}
	return f
}

func (s *Scope) topOfRepository(top string) *folder {
	f := &folder{rules: &rules{}}
	_, commonDir, err := s.repos.Dirs(top)
	f.add(s.global, err)
	f.add(os.ReadFile(commonDir + "/info/exclude"))
	return f
}

// passedOver are the errors after which git itself goes on as if there were no such ignore file.
var passedOver = []error{fs.ErrNotExist, fs.ErrPermission, syscall.ENOTDIR, syscall.EISDIR, syscall.ELOOP}

// add puts an ignore file that lives in f on top of its rules. err is that of reading it.
func (f *folder) add(patterns []byte, err error) {
	if err != nil && !slices.ContainsFunc(passedOver, func(usual error) bool { return errors.Is(err, usual) }) {
		f.unknown = true
	}
	if len(patterns) == 0 {
		return
	}
	file := ignoreFile{patterns, strings.TrimSuffix(f.prefix, "/")}
	f.rules = &rules{files: append(slices.Clone(f.rules.files), file)}
	for _, file := range f.rules.files {
		f.rules.matcher.AddPatterns(file.patterns, file.dir)
	}
}

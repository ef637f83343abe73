// Package gitrepo tells what is committed in the git repositories of a workspace: the one that it is part of, and any
// inside it. Start at Repos.Head.
//
// It is called while the kernel holds locks on the mount, so the git that it runs must never touch the mount. See
// route_linux.go.
package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/publish"
)

// maxOpen bounds the git processes that are kept running.
const maxOpen = 8

// Repos finds the repository for each path of one workspace.
type Repos struct {
	root    *publish.Root
	aliases []string // absolute names of the workspace, which may lead into its mount
	// Above is the top of the enclosing repository, if the workspace is only a part of it.
	Above string

	mu   sync.Mutex // also held for the length of each exchange with git
	open map[string]*repo

	removed removedCheckouts
}

// New serves the workspace at root, whose real path is dir. If it is mounted
// elsewhere too, name that place.
func New(root *publish.Root, dir string, mountpoints ...string) *Repos {
	aliases := append([]string{dir}, mountpoints...)
	return &Repos{root: root, aliases: aliases, Above: Enclosing(dir), open: map[string]*repo{}}
}

// Enclosing returns the top of the nearest repository above dir, or "".
func Enclosing(dir string) string {
	for dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// Close ends the git processes.
func (r *Repos) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closeAll()
}

func (r *Repos) closeAll() {
	for _, repo := range r.open {
		repo.stop()
	}
	clear(r.open)
}

// Entry is what HEAD has at one path.
type Entry struct {
	// InRepo is false where there is no repository, or no git.
	InRepo bool
	// Exists reports whether HEAD has a file there, and Folder whether it has a folder.
	Exists, Folder, Executable bool
	// Err is why git could not answer this time. Exists is then set, and the content cannot be read, because that is
	// the assumption under which the most is guarded.
	Err error
	// RepoBorn is when the checkout was made, in Unix nanoseconds, if known.
	RepoBorn int64

	repos  *Repos
	repo   *repo
	path   string // from the top of the repository
	object string
}

// Head looks file up in the commit that is HEAD now.
func (r *Repos) Head(file string) Entry {
	entry := r.At("", file)
	if !entry.Exists || entry.Err != nil {
		if last, known := r.removedEntry(file); known {
			return last
		}
	}
	return entry
}

// At looks file up in a commit, or in HEAD if commit is empty.
func (r *Repos) At(commit, file string) Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	repo, inside, err := r.find(file)
	var object, mode string
	if repo != nil {
		running := repo.process != nil
		object, mode, err = repo.lookUp(commit, inside)
		if err != nil && running && !errors.Is(err, errTooSlow) {
			object, mode, err = repo.lookUp(commit, inside) // somebody may have killed the old git, so start another
		}
	}
	switch {
	case repo == nil && err == nil, meansNoRepository(err):
		return Entry{}
	case err != nil:
		return Entry{InRepo: true, Exists: true, Err: fmt.Errorf("cannot ask git: %w", err)}
	}
	return Entry{
		InRepo: true, Exists: object != "" && mode != treeMode, Folder: mode == treeMode,
		Executable: mode == executableMode, RepoBorn: repo.born, repos: r, repo: repo, path: inside, object: object,
	}
}

// meansNoRepository reports whether an error shows that there is no repository that git can read, or no git.
func meansNoRepository(err error) bool {
	return errors.Is(err, errRejected) || errors.Is(err, exec.ErrNotFound) ||
		errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission)
}

// Content returns the committed bytes.
func (e Entry) Content() (string, error) {
	if e.Err != nil {
		return "", e.Err
	}
	if e.repo == nil {
		return "", fs.ErrNotExist
	}
	e.repos.mu.Lock()
	defer e.repos.mu.Unlock()
	_, content, err := e.repo.read(e.object)
	return string(content), err
}

// Is reports whether content is what was committed, line endings aside.
func (e Entry) Is(content []byte) bool {
	return e.Exists && (e.hashes(content) || e.hashes(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
}

func (e Entry) hashes(content []byte) bool {
	hash := sha1.New()
	if len(e.object) == 2*sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00", len(content))
	hash.Write(content)
	return hex.EncodeToString(hash.Sum(nil)) == e.object
}

// Moved returns a time after which HEAD has not moved, or false if git does not tell.
func (e Entry) Moved() (time.Time, bool) {
	if e.repo == nil {
		return time.Time{}, !e.InRepo
	}
	reflog, err := os.Stat(e.repo.gitDir + "/logs/HEAD")
	if err != nil {
		return time.Time{}, false
	}
	e.repos.mu.Lock()
	defer e.repos.mu.Unlock()
	_, commit, err := e.repo.read(e.repo.head)
	if m := commitTime.FindSubmatch(commit); m != nil {
		if seconds, _ := strconv.ParseInt(string(m[1]), 10, 64); seconds > reflog.ModTime().Unix() {
			return time.Unix(seconds+1, 0), true // not every program that commits writes the reflog
		}
	}
	return reflog.ModTime().Add(publish.Tick), err == nil
}

var commitTime = regexp.MustCompile(`\ncommitter .*> (\d+) `)

// Indexed returns a test for whether git's index has a version of the file as the checkout of this entry. That works
// for a file that is filtered, as by LFS, and for one that is too large to hash.
//
// For a file that was renamed to this path, the test also compares the change time. Such a file has brought its
// modification time along, and a checkout gives the same one to many files.
func (e Entry) Indexed() func(version identity.Version, renamed bool) bool {
	var listing string
	if e.repo != nil && e.object != "" {
		listing = e.repo.output("ls-files", "--stage", "--debug", "-z", "--", e.path)
	}
	has := func(field string, ns int64) bool {
		return strings.Contains(listing, fmt.Sprintf("%s: %d:%d\n", field, ns/1e9, ns%1e9))
	}
	return func(version identity.Version, renamed bool) bool {
		isStaged := strings.Contains(listing, " "+e.object+" 0\t")
		sameSize := strings.Contains(listing, fmt.Sprintf("size: %d\t", uint32(version.Size)))
		return isStaged && sameSize && has("mtime", version.MtimeNs) && (!renamed || has("ctime", version.CtimeNs))
	}
}

// find returns the nearest repository above file, and file's path in it.
func (r *Repos) find(file string) (*repo, string, error) {
	for dir := file; dir != "."; {
		dir = path.Dir(dir)
		marker := path.Join(dir, ".git")
		stat, err := r.root.Stat(marker)
		if err != nil {
			return nil, "", err
		}
		if stat.Exists() {
			repo, err := r.repoAt(r.root.Path(dir), r.root.BirthTime(marker))
			return repo, strings.TrimPrefix(file, dir+"/"), err
		}
	}
	if r.Above == "" {
		return nil, "", nil
	}
	prefix, _ := identity.Within(r.Above, r.aliases[0])
	repo, err := r.repoAt(r.Above, 0)
	return repo, path.Join(prefix, file), err
}

// repoAt returns the repository at top. born tells it from an earlier one that was removed from the same place.
func (r *Repos) repoAt(top string, born int64) (*repo, error) {
	known := r.open[top]
	if known != nil && known.born == born {
		return known, nil
	}
	if known != nil || len(r.open) == maxOpen {
		r.closeAll()
	}
	gitDir, commonDir, err := r.Dirs(top)
	if err != nil {
		return nil, err
	}
	r.open[top] = &repo{gitDir: gitDir, commonDir: commonDir, born: born}
	return r.open[top], nil
}

// Dirs returns where git keeps the checkout at top: its own folder, and the
// one that it shares with other worktrees. Neither leads into the mount.
func (r *Repos) Dirs(top string) (gitDir, commonDir string, err error) {
	// follow reads a file that points to a folder, as a worktree's .git does with "gitdir: PATH".
	follow := func(file, prefix, base, otherwise string) string {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			return otherwise
		}
		data, readErr := os.ReadFile(file)
		err = errors.Join(err, readErr)
		target := strings.TrimSpace(strings.TrimPrefix(string(data), prefix))
		if !filepath.IsAbs(target) {
			// The kernel would follow a submodule's "sub/.." into the mount that covers the workspace.
			if rel, ok := identity.Within(filepath.Clean(r.root.Path(".")), filepath.Join(base, target)); ok {
				return r.root.Path(rel)
			}
			return base + "/" + target
		}
		for _, alias := range r.aliases {
			if rel, ok := identity.Within(alias, target); ok {
				return r.root.Path(rel)
			}
		}
		return target
	}
	gitDir = follow(top+"/.git", "gitdir:", top, top+"/.git")
	commonDir = follow(gitDir+"/commondir", "", gitDir, gitDir)
	return gitDir, commonDir, err
}

// Package scan finds the files that have changed in a workspace which is not mounted. As git does with its index, it
// compares each file's stat with the last one, and reads no content. Start at Scan.
package scan

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dshfs/dshfs/identity"
)

// Rules says which files are of interest. It is asked only about folders whose entries have changed.
type Rules interface {
	// Guards reports whether to look at a file.
	Guards(file string) bool
	// Skips reports whether to leave out a folder, with all that is in it.
	Skips(dir string) bool
}

// Index is the workspace as a scan has found it.
type Index struct {
	Folders map[string]Folder
}

// Folder lists the entries that are of interest.
type Folder struct {
	Stamp      Stamp
	Files      []File
	Subfolders []string
}

// File is one entry of a folder.
type File struct {
	Name string
	Stamp
}

// Stamp is what changes when a file does. The zero Stamp is of no file.
type Stamp struct {
	Ino                    uint64
	Size, MtimeNs, CtimeNs int64
	Mode                   fs.FileMode
	// Racy is set if the stamp was taken so soon after a change that a second change could get the same times. The next
	// scan then reports the file even if its stamp is the same.
	Racy bool
}

// Exists reports whether there was a file.
func (s Stamp) Exists() bool { return s != Stamp{} }

// Version returns the file's version, less its device.
func (s Stamp) Version() identity.Version {
	return identity.Version{Ino: s.Ino, Size: s.Size, MtimeNs: s.MtimeNs, CtimeNs: s.CtimeNs}
}

// Change is a file that may have changed.
type Change struct {
	Path     string
	Was, Now Stamp
}

// racyFor is longer than the tick of the coarse clock from which the kernel takes files' times.
const racyFor = 20 * time.Millisecond

type scanner struct {
	dir   string
	rules Rules
	old   Index
	// relist is set if the rules may have changed, so that no folder's old list holds.
	relist     bool
	racyAfter  int64
	goroutines errgroup.Group

	mu      sync.Mutex
	next    Index
	changes []Change
	differs bool
}

// Scan compares the workspace at dir with an index. It returns the changes in order of path, and whether the new index
// differs from the old.
func Scan(dir string, old Index, rules Rules) (next Index, changes []Change, differs bool) {
	s := run(dir, old, rules, false)
	rulesChanged := slices.ContainsFunc(s.changes, func(c Change) bool { return path.Base(c.Path) == ".gitignore" })
	if rulesChanged && old.Folders != nil {
		s = run(dir, old, rules, true)
	}
	for name, gone := range old.Folders {
		if _, still := s.next.Folders[name]; !still {
			s.changes = append(s.changes, s.compare(name, gone.Files, nil)...)
			s.differs = true
		}
	}
	slices.SortFunc(s.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return s.next, s.changes, s.differs
}

func run(dir string, old Index, rules Rules, relist bool) *scanner {
	s := &scanner{dir: dir, rules: rules, old: old, relist: relist, racyAfter: time.Now().Add(-racyFor).UnixNano()}
	s.next.Folders = make(map[string]Folder, len(old.Folders))
	s.goroutines.SetLimit(runtime.GOMAXPROCS(0))
	s.visit(".")
	_ = s.goroutines.Wait() // none fails
	return s
}

func (s *scanner) stamp(file string) Stamp {
	stat, err := identity.Lstat(s.dir + string(filepath.Separator) + file)
	if err != nil {
		return Stamp{}
	}
	return s.stampOf(stat)
}

func (s *scanner) stampOf(stat identity.Stat) Stamp {
	return Stamp{stat.Ino, stat.Size, stat.MtimeNs, stat.CtimeNs, stat.Mode, stat.CtimeNs > s.racyAfter}
}

// visit scans a folder and its subfolders. It lists the folder anew only if its own stamp has changed, which it does
// whenever an entry is added, removed or renamed.
func (s *scanner) visit(name string) {
	old, now := s.old.Folders[name], Folder{Stamp: s.stamp(name)}
	if !now.Stamp.Mode.IsDir() {
		return
	}
	listed := old
	if s.relist || old.Stamp != now.Stamp || old.Stamp.Racy {
		listed = s.list(name)
	}
	now.Subfolders = listed.Subfolders
	for _, sub := range now.Subfolders {
		visit := func() error {
			s.visit(path.Join(name, sub))
			return nil
		}
		if started := s.goroutines.TryGo(visit); !started {
			_ = visit() // waiting for a goroutine here could deadlock
		}
	}
	now.Files = make([]File, 0, len(listed.Files))
	statEach(filepath.Join(s.dir, name), listed.Files, func(name string, stat identity.Stat) {
		if stat.Mode.IsRegular() || stat.Mode&fs.ModeSymlink != 0 {
			now.Files = append(now.Files, File{name, s.stampOf(stat)})
		}
	})
	s.add(name, now, s.compare(name, old.Files, now.Files), old.Stamp != now.Stamp)
}

func (s *scanner) list(name string) (f Folder) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, name)) // what cannot be listed cannot be guarded
	for _, entry := range entries {
		full := path.Join(name, entry.Name())
		if entry.IsDir() && !s.rules.Skips(full) {
			f.Subfolders = append(f.Subfolders, entry.Name())
		} else if !entry.IsDir() && s.rules.Guards(full) {
			f.Files = append(f.Files, File{Name: entry.Name()})
		}
	}
	return f
}

// compare takes two lists in order of name. A file that is missing from now counts as removed only if it is really
// gone, since it may just be ignored from now on.
func (s *scanner) compare(folder string, old, now []File) (changes []Change) {
	for len(old)+len(now) > 0 {
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].Name < now[0].Name:
			file := path.Join(folder, old[0].Name)
			if stamp := s.stamp(file); !stamp.Exists() || stamp.Mode.IsDir() {
				changes = append(changes, Change{Path: file, Was: old[0].Stamp})
			}
			old = old[1:]
		case len(old) == 0 || now[0].Name < old[0].Name:
			changes = append(changes, Change{Path: path.Join(folder, now[0].Name), Now: now[0].Stamp})
			now = now[1:]
		default:
			if old[0].Stamp != now[0].Stamp || old[0].Racy {
				changes = append(changes, Change{path.Join(folder, now[0].Name), old[0].Stamp, now[0].Stamp})
			}
			old, now = old[1:], now[1:]
		}
	}
	return changes
}

func (s *scanner) add(name string, f Folder, changes []Change, differs bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next.Folders[name] = f
	s.changes = append(s.changes, changes...)
	s.differs = s.differs || differs || len(changes) > 0
}

// Renames returns, for each new file that is an old one under another name, that old name.
func Renames(changes []Change) map[string]string {
	type inode struct {
		ino           uint64
		size, mtimeNs int64
	}
	gone, renames := map[inode]string{}, map[string]string{}
	for _, c := range changes {
		if !c.Now.Exists() {
			gone[inode{c.Was.Ino, c.Was.Size, c.Was.MtimeNs}] = c.Path
		}
	}
	for _, c := range changes {
		key := inode{c.Now.Ino, c.Now.Size, c.Now.MtimeNs}
		if from, known := gone[key]; known && !c.Was.Exists() {
			renames[c.Path] = from
			delete(gone, key)
		}
	}
	return renames
}

package report

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// BlameLine is an uncommitted line.
type BlameLine struct {
	// Number counts from 1: in the file, or in the commit if Removed.
	Number  int
	Removed bool
	Text    string
	Author  history.Author
	// Time is zero for a line from before history began.
	Time time.Time
}

// Checkouts has, for files with a filter such as LFS, what git would check out from HEAD. The client fills it in, since
// the daemon's git runs without the user's settings and filters.
type Checkouts map[string]string

func (c Checkouts) open(g *guard.Guard, trail *authorship.Trail) *authorship.Account {
	account := authorship.Open(trail, g.Repos)
	if content, filtered := c[trail.Path]; filtered {
		account.CheckedOutAs(authorship.Text{Content: content, Exists: true})
	}
	return account
}

// BlameQuery names a file.
type BlameQuery struct {
	Path      string
	Checkouts Checkouts
}

// Blame returns a file's uncommitted lines, in order. A change of mode is line 0.
func Blame(g *guard.Guard, q BlameQuery) (lines []BlameLine, err error) {
	path := q.Path
	trail, err := g.FileHistory(path)
	if err != nil {
		return nil, err
	}
	account := q.Checkouts.open(g, trail)
	switch {
	case g.History.IsLocked() && !account.Clean && dependsOnUnreadable(account):
		return nil, fmt.Errorf("the authors of %s cannot be told: %w", identity.Quote(path), errLocked)
	case trail.State.Mode.IsDir():
		return nil, fmt.Errorf("%s is a folder: name a file", identity.Quote(path))
	case !trail.Now.Exists && !account.Base.Exists:
		return nil, fmt.Errorf("%s does not exist", identity.Quote(path))
	}
	if by, changed := modeChange(g, account); changed {
		text := "(mode " + gitMode(trail.State.Mode) + ")\n"
		lines = append(lines, BlameLine{Text: text, Author: by.Author, Time: by.Time})
	}
	for line := range account.Lines() {
		if trail.Now.Lost || !merge.IsText(line.Text) {
			line.Text = "(binary, or too large to compare)"
		}
		lines = append(lines, BlameLine{line.Number + 1, line.Removed, line.Text, line.By.Author, line.By.Time})
	}
	sortLines(lines, account.Base.Content, trail.Now.Content)
	return lines, nil
}

// sortLines puts lines in the order of a diff, with removed lines just above those that replaced them.
func sortLines(lines []BlameLine, committed, now string) {
	if !merge.IsText(committed) || !merge.IsText(now) {
		slices.SortFunc(lines, func(a, b BlameLine) int { return a.Number - b.Number })
		return
	}
	hunks := merge.Diff(merge.Lines(committed), merge.Lines(now))
	// Present lines get even positions, so that removed ones fit between them.
	position := func(line BlameLine) int {
		if !line.Removed {
			return 2 * line.Number
		}
		at, _ := slices.BinarySearchFunc(hunks, line.Number, func(h merge.Hunk, number int) int {
			return h.OldEnd - number
		})
		if at == len(hunks) {
			return 0
		}
		return 2*hunks[at].NewStart + 1
	}
	slices.SortFunc(lines, func(a, b BlameLine) int { return cmp.Or(position(a)-position(b), a.Number-b.Number) })
}

// Use is what an actor's share of each file is wanted for.
type Use uint8

// The uses of a share.
const (
	ForDiff Use = iota
	ForUndo
	ForCommit
)

// ShareQuery selects one actor's uncommitted work.
type ShareQuery struct {
	Actor identity.Actor
	Use   Use
	// Paths are the files to look at. One that ends with a slash stands for all that the actor has changed at or below
	// it.
	Paths []string
	// Folder is where Paths were looked for. An undo also looks there for files that
	// no longer differ from HEAD, because the actor has removed others' work.
	Folder    string
	Checkouts Checkouts
}

// Share is one actor's work on one file.
type Share struct {
	// Content is the file without that work for ForUndo, and the committed file with it for ForCommit.
	Content
	Diff string
	// Problem says why there is no such content.
	Problem string
}

// Shares returns a share for each file that has work by the actor.
func Shares(g *guard.Guard, q ShareQuery) (shares []Share, err error) {
	changed, err := g.History.Paths(q.Actor)
	if err != nil {
		return nil, err
	}
	changedIn := func(dir string) []string {
		return slices.DeleteFunc(slices.Clone(changed), func(p string) bool { return !inFolder(dir, p) })
	}
	var paths []string
	for _, path := range q.Paths {
		if dir, isFolder := strings.CutSuffix(path, "/"); isFolder {
			paths = append(paths, changedIn(dir)...)
		} else if _, found := slices.BinarySearch(changed, path); found || !q.Actor.IsAgent() {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	listed := slices.Compact(slices.Clone(paths))
	if q.Use == ForUndo {
		// Ignored files are left out. Their creation is not recorded, so undoing a removal could bring back a file that
		// the actor had made itself.
		rules := g.MountScope()
		isIgnored := func(p string) bool { return rules.Classify(p) != scope.Guarded }
		paths = append(paths, slices.DeleteFunc(changedIn(q.Folder), isIgnored)...)
		slices.Sort(paths)
	}
	for _, path := range slices.Compact(paths) {
		_, isListed := slices.BinarySearch(listed, path)
		share, err := shareOf(g, q, path, isListed)
		if err != nil {
			return nil, err
		}
		if share != nil {
			shares = append(shares, *share)
		}
	}
	return shares, nil
}

// shareOf returns the actor's share of one file, or nil if it has none. listed is false for a file that was not in
// q.Paths, and that an undo looks at only in case the actor has removed others' work from it.
func shareOf(g *guard.Guard, q ShareQuery, path string, listed bool) (*Share, error) {
	var since *time.Time
	if q.Use == ForUndo {
		if moved, known := g.Repos.Head(path).Moved(); known {
			since = &moved
		}
	}
	last, _ := history.First(g.History.Records(path))
	changedSinceHeadMoved := since != nil && last.Time.After(*since)
	if !listed && !changedSinceHeadMoved {
		return nil, nil
	}
	trail, err := fileTrail(g, path)
	if err != nil {
		return nil, err
	}
	account := q.Checkouts.open(g, trail)
	if !listed && !account.Clean {
		return nil, nil // it differs from HEAD but git has not listed it, so git ignores it
	}
	share := account.Share(q.Actor, since)
	by, changed := modeChange(g, account)
	ownsMode := changed && q.Actor.Includes(by.Actor)
	if share == nil && !ownsMode {
		return nil, nil
	}
	used := forUse(cmp.Or(share, account.NoShare()), trail, q)
	switch {
	case q.Use == ForDiff && ownsMode:
		used.Diff = modeDiff(account) + used.Diff
	case q.Use == ForUndo && ownsMode, q.Use == ForCommit && !ownsMode && trail.State.Exists():
		used.Mode = account.CommittedMode()
	}
	changesNothing := used.Text == trail.Now && (!used.Text.Exists || used.Mode == used.Current.Mode)
	if q.Use == ForUndo && used.Problem == "" && changesNothing {
		return nil, nil // as for a temporary file that the actor has made and removed
	}
	if !listed && used.Problem != "" {
		return nil, nil // nothing of the actor's is left there, so that must not hold up the rest
	}
	return &used, nil
}

// fileTrail is g.FileHistory, but treats a folder as an absent file, as git does.
func fileTrail(g *guard.Guard, path string) (*authorship.Trail, error) {
	trail, err := g.FileHistory(path)
	if trail.State.Mode.IsDir() {
		trail.State, trail.Now = guard.Mark{}, authorship.Text{}
	}
	return trail, err
}

// forUse returns the part of a share that the query asks for.
func forUse(share *authorship.Share, trail *authorship.Trail, q ShareQuery) Share {
	out := Share{Content: Content{Path: trail.Path, Mode: trail.State.Mode, Current: trail.State}}
	if q.Use == ForUndo || !trail.State.Exists() {
		out.Mode = share.Mode
	}
	var err error
	switch q.Use {
	case ForDiff:
		out.Diff = share.Diff()
	case ForUndo:
		out.Text, err = share.Undone()
		out.Undoes = q.Actor
	case ForCommit:
		out.Text, err = share.Alone()
	}
	if err != nil {
		out.Problem = err.Error()
	}
	return out
}

func modeChange(g *guard.Guard, account *authorship.Account) (history.Change, bool) {
	by, changed := account.ModeChange()
	return by, changed && g.Repos.Checkout(account.Path).KeepsModes()
}

func gitMode(mode fs.FileMode) string {
	if mode&0o100 != 0 {
		return "100755"
	}
	return "100644"
}

func modeDiff(a *authorship.Account) string {
	return fmt.Sprintf("diff --git %s %s\nold mode %s\nnew mode %s\n",
		identity.Quote("a/"+a.Path), identity.Quote("b/"+a.Path), gitMode(a.CommittedMode()), gitMode(a.State.Mode))
}

// dependsOnUnreadable reports whether some line's author may be wrong, because the content before or after the change
// that seems to have written it cannot be read.
func dependsOnUnreadable(account *authorship.Account) bool {
	authoring := map[history.ID]bool{}
	for line := range account.Lines() {
		authoring[line.By.ID] = true
	}
	for step := range account.Steps() {
		if authoring[step.ID] && (step.Old().Lost || step.New().Lost) {
			return true
		}
		delete(authoring, step.ID)
		if len(authoring) == 0 {
			break
		}
	}
	return false
}

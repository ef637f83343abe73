package simulator

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/merge"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// memoryFile is a file with its history and its commit, in memory. No two of its lines are the same.
type memoryFile struct {
	now       policy.Copy
	text      string
	absence   policy.Absence
	changes   []policy.Change
	committed string
	texts     map[history.Hash]string
}

func newMemoryFile(text string) *memoryFile {
	f := &memoryFile{committed: text, texts: map[history.Hash]string{}}
	f.become(text)
	return f
}

func (f *memoryFile) become(text string) {
	hash := history.Sum([]byte(text))
	version := identity.Version{Dev: 1, Ino: f.now.Version.Ino + 1, Size: int64(len(text))}
	f.now, f.text, f.texts[hash] = policy.Copy{Content: policy.NewContent(hash), Version: version}, text, text
}

func (f *memoryFile) write(text string, by history.Author, at policy.Time, tools []string) {
	change := history.Change{ID: history.ID(len(f.changes) + 1), Op: history.Write, Author: by, Time: time.Unix(0, at), Before: f.now.State(), Tools: tools}
	texts := &changeTexts{old: f.text, new: text}
	f.become(text)
	change.After = f.now.State()
	f.changes = append(f.changes, policy.Change{Change: change, Texts: texts})
}

func asText(text string) authorship.Text { return authorship.Text{Content: text, Exists: true} }

func (f *memoryFile) Now() policy.Copy           { return f.now }
func (f *memoryFile) Text() authorship.Text      { return asText(f.text) }
func (f *memoryFile) Absence() policy.Absence    { return f.absence }
func (f *memoryFile) Committed() authorship.Text { return asText(f.committed) }

func (f *memoryFile) Find(c policy.Copy) authorship.Text {
	return authorship.Text{Content: f.texts[c.Content.Hash()], Exists: c.Exists()}
}

func (f *memoryFile) Changes() iter.Seq[policy.Change] {
	return func(yield func(policy.Change) bool) {
		for _, c := range slices.Backward(f.changes) {
			if !yield(c) {
				return
			}
		}
	}
}

func (f *memoryFile) Work(wanted func(authorship.Line) bool) iter.Seq[authorship.Line] {
	return func(yield func(authorship.Line) bool) {
		for removed, texts := range [][2]string{{f.text, f.committed}, {f.committed, f.text}} {
			for i, text := range merge.Lines(texts[0]) {
				line := authorship.Line{Text: text, Number: i, Removed: removed == 1}
				if hasLine(texts[1], text) || !wanted(line) {
					continue
				}
				for c := range f.Changes() {
					line.By = c.Change
					if hasLine(c.Old().Content, text) != hasLine(c.New().Content, text) {
						break
					}
				}
				if !yield(line) {
					return
				}
			}
		}
	}
}

func hasLine(text, line string) bool {
	return strings.HasPrefix(text, line) || strings.Contains(text, "\n"+line)
}

type changeTexts struct {
	old, new string
	hunks    []merge.Hunk
}

func (c *changeTexts) Old() authorship.Text { return asText(c.old) }
func (c *changeTexts) New() authorship.Text { return asText(c.new) }

func (c *changeTexts) Hunks() []merge.Hunk {
	if c.hunks == nil {
		c.hunks = policy.Hunks(c.Old(), c.New())
	}
	return c.hunks
}

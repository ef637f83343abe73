package hook

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/review"
	"github.com/dshfs/dshfs/internal/guard/scope"
)

// A harness may read a whole file and show its model only a part. So what counts as seen is worked out from each tool's
// output, which is matched against the files that the tool may have read.

const (
	// maxWords is how many words of a command, and how many names in an output, are tried as files.
	maxWords = 200
	// maxShownFiles is how many files one output is matched against.
	maxShownFiles = 64
)

// recordOutputs tells the guard which lines of which files the calls' outputs have shown.
func (x *exchange) recordOutputs() {
	if !slices.ContainsFunc(x.Calls, func(c Call) bool { return c.Output != "" }) {
		return
	}
	var began time.Time
	x.g.UpdateNoticeCursor(x.w.Actor(), func(b *guard.NoticeCursor) {
		began = b.Heard
		b.Heard = time.Now()
	})
	x.g.MarkReporting(x.w)
	var opened []string
	for file, known := range x.g.FilesRead(x.w.Actor()) {
		if known.Opened > began.UnixNano() {
			opened = append(opened, file)
		}
	}
	slices.Sort(opened)
	for _, c := range x.Calls {
		if c.Output == "" {
			continue
		}
		files := c.Reads
		if len(files) == 0 {
			files = slices.Concat(x.namedBy(c), x.quotedIn(c), opened)
		}
		// A model has also seen what it has typed, such as the lines of a here-document.
		output := review.ParseOutput(c.Output + "\n" + c.Command)
		done := map[string]bool{}
		for _, file := range files {
			if !done[file] && len(done) < maxShownFiles && x.isGuardedFile(file) {
				done[file] = true
				x.g.ShowOutput(x.w, file, output, began, x.Early)
			}
		}
	}
}

func (x *exchange) isGuardedFile(file string) bool {
	if x.g.Scope != nil {
		stat, _ := x.g.Root.Stat(file)
		return stat.Exists() && stat.Mode.IsRegular() && x.g.Scope.Classify(file) == scope.Guarded
	}
	return x.unmounted.has(file)
}

// locate returns the path in the workspace that a word of a command stands for, if any.
func (x *exchange) locate(dir, word string) (string, bool) {
	word = filepath.ToSlash(word)
	if inside, ok := strings.CutPrefix(word, filepath.ToSlash(x.Root)+"/"); ok {
		dir, word = ".", inside
	}
	file := path.Join(dir, word)
	return file, dir != "" && !path.IsAbs(word) && filepath.IsLocal(file)
}

func isShellSyntax(r rune) bool { return strings.ContainsRune(" \t\r\n;|&<>()'\"`=:,", r) }

// namedBy returns the paths that a command may name. They need not exist.
func (x *exchange) namedBy(c Call) (files []string) {
	words, dir := strings.FieldsFunc(c.Command, isShellSyntax), c.Dir
	for i, word := range words[:min(len(words), maxWords)] {
		file, inside := x.locate(dir, word)
		switch {
		case !inside || strings.HasPrefix(word, "-"):
		case i > 0 && words[i-1] == "cd":
			dir = file
		case strings.Contains(path.Base(file), "*"):
			entries, _ := x.g.Root.ReadDir(path.Dir(file))
			for _, entry := range entries {
				if matches, _ := path.Match(path.Base(file), entry.Name()); matches {
					files = append(files, path.Join(path.Dir(file), entry.Name()))
				}
			}
		default:
			files = append(files, file)
		}
	}
	return files
}

// quotedIn returns the files that a search or a diff has printed lines of, if anyone has changed them.
func (x *exchange) quotedIn(c Call) (files []string) {
	tried := map[string]bool{}
	for line := range strings.Lines(c.Output) {
		name, _, found := strings.Cut(strings.TrimSpace(line), ":")
		dir := c.Dir
		if changed, isDiff := strings.CutPrefix(name, "+++ b/"); isDiff {
			dir, name, found = ".", changed, true
		}
		if !found || tried[name] || strings.ContainsAny(name, " \t") {
			continue
		}
		tried[name] = true
		if len(tried) > maxWords {
			break
		}
		if file, inside := x.locate(dir, name); inside && x.isGuardedFile(file) {
			if _, changed := history.First(x.g.History.Records(file)); changed {
				files = append(files, file)
			}
		}
	}
	return files
}

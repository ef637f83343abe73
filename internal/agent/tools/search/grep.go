package search

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	shownMatches = 250
	maxMatches   = 50_000 // the search stops at about this many
	maxLineBytes = 2000
	blockBytes   = 256 << 10
	maxBlock     = 64 << 20 // a longer line is searched in pieces
)

type grepArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path,omitempty" jsonschema:"The file or folder to search"`
	Include string `json:"include,omitempty" jsonschema:"A glob for the files, such as *.{ts,tsx}"`
	Context int    `json:"context,omitempty" jsonschema:"Lines to show around each match"`
}

func (a grepArgs) Subject() tool.Subject { return tool.Subject{Path: a.Path} }

// Match is one line that grep found.
type Match struct {
	Path string `json:"path"`
	Line int    `json:"lineNumber"`
	Text string `json:"line"`
}

func (t *Tools) grep(ctx context.Context, _ *tool.Call, args grepArgs) (tool.Result, error) {
	pattern, err := compile(args.Pattern)
	if err != nil {
		return tool.Result{}, sessionlog.Fail(invalidPattern, "%v", err)
	}
	var (
		mu     sync.Mutex // guards byPath and found
		byPath = map[string][]Match{}
		found  int
	)
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	err = t.walk(ctx, args.Path, cmp.Or(args.Include, "*"), func(path string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() || !t.Readable(path) {
			return nil
		}
		matches := pattern.searchFile(ctx, path)
		if matches == nil {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		byPath[path] = matches
		found += len(matches)
		if found >= maxMatches {
			return fs.SkipAll
		}
		return nil
	})
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return tool.Result{}, explain(err)
	}

	workspace := t.Dir()
	matches := make([]Match, 0, found)
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		name := tool.Display(workspace, path)
		for _, m := range byPath[path] {
			matches = append(matches, Match{name, m.Line, m.Text})
		}
	}
	text := render(workspace, byPath, found, min(max(args.Context, 0), maxContext))
	return tool.Result{Text: text, Value: map[string]any{"matches": matches}}, nil
}

var blocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// searchFile reads in blocks of whole lines, so that memory does not grow with the file.
func (p *pattern) searchFile(ctx context.Context, path string) []Match {
	// Without O_NONBLOCK, package os would spend four system calls on setting and clearing it.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	pooled := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(pooled)
	block := pooled[:]
	var matches []Match
	line := 1 // the number of the block's first line
	held := 0 // bytes of an unfinished line, carried over from the last block
	for ctx.Err() == nil && len(matches) < maxMatches {
		n, err := io.ReadFull(file, block[held:])
		text := block[:held+n]
		if bytes.IndexByte(text[held:], 0) >= 0 {
			break // the file is binary
		}
		if line == 1 && held == 0 {
			text = plain.TrimBOM(text)
		}
		end := len(text)
		wholeLines := bytes.LastIndexByte(text, '\n') + 1
		lineTooLong := wholeLines == 0 && len(block) >= maxBlock
		if err == nil && !lineTooLong {
			end = wholeLines
		}
		matches = p.findLines(matches, text[:end], line)
		if err != nil {
			break
		}
		line += bytes.Count(text[:end], []byte("\n"))
		held = copy(block, text[end:])
		if held == len(block) {
			block = slices.Concat(block, block)
		}
	}
	return matches
}

// render shows about shownMatches lines, so fewer matches if each has lines around it.
func render(workspace string, byPath map[string][]Match, found, around int) string {
	if found == 0 {
		return "No lines match."
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Matching lines: %d", found)
	if found >= maxMatches {
		text.WriteString(" or more")
	}
	limit := shownMatches / (1 + 2*around)
	room := limit
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if room == 0 {
			break
		}
		matches := byPath[path]
		text.WriteString("\n\n" + tool.Display(workspace, path))
		shown := matches[:min(len(matches), room)]
		room -= len(shown)
		if around == 0 {
			text.WriteString(withoutContext(shown))
		} else {
			text.WriteString(withContext(path, matches, len(shown), around))
		}
	}
	return text.String() + overflow(limit, found)
}

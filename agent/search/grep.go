package search

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dshfs/dshfs/agent/tool"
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
}

func (a grepArgs) Subject() tool.Subject { return tool.Subject{Path: a.Path} }

// Match is one line that grep found.
type Match struct {
	Path string `json:"path"`
	Line int    `json:"lineNumber"`
	Text string `json:"line"`
}

var errEnough = errors.New("enough matches")

func (t *Tools) grep(ctx context.Context, _ *tool.Call, args grepArgs) (tool.Result, error) {
	pattern, err := compile(args.Pattern)
	if err != nil {
		return tool.Result{}, sessionlog.Fail(invalidPattern, "%v", err)
	}
	type task struct {
		path    string
		matches []Match
	}
	var (
		tasks   []*task // in walk order, whichever worker finishes first
		queue   = make(chan *task, 256)
		found   atomic.Int64
		workers sync.WaitGroup
	)
	searching, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			block := make([]byte, blockBytes)
			for task := range queue {
				if found.Load() < maxMatches {
					task.matches = searchFile(searching, task.path, pattern, block)
					found.Add(int64(len(task.matches)))
				}
			}
		})
	}
	err = t.walk(searching, args.Path, cmp.Or(args.Include, "*"), func(path string, entry fs.DirEntry) error {
		if found.Load() >= maxMatches {
			return errEnough
		}
		if entry.Type().IsRegular() && t.Readable(path) {
			tasks = append(tasks, &task{path: path})
			queue <- tasks[len(tasks)-1]
		}
		return nil
	})
	close(queue)
	workers.Wait()
	if err = cmp.Or(err, searching.Err()); err != nil && !errors.Is(err, errEnough) {
		return tool.Result{}, explain(err)
	}

	workspace, matches := t.Dir(), []Match{}
	for _, task := range tasks {
		for _, m := range task.matches {
			m.Path = tool.Display(workspace, task.path)
			matches = append(matches, m)
		}
	}
	return tool.Result{Text: render(matches), Value: map[string]any{"matches": matches}}, nil
}

// searchFile reads in blocks of whole lines, so that memory does not grow with the file.
func searchFile(ctx context.Context, path string, pattern *pattern, block []byte) []Match {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	var matches []Match
	for line, held := 1, 0; ctx.Err() == nil && len(matches) < maxMatches; {
		n, err := io.ReadFull(f, block[held:])
		text := block[:held+n]
		if bytes.IndexByte(text[held:], 0) >= 0 {
			break
		}
		if line == 1 && held == 0 {
			text = bytes.TrimPrefix(text, []byte("\ufeff"))
		}
		end := len(text)
		if cut := bytes.LastIndexByte(text, '\n') + 1; err == nil && (cut > 0 || len(block) < maxBlock) {
			end = cut
		}
		matches = pattern.findLines(matches, text[:end], line)
		if err != nil {
			break
		}
		line += bytes.Count(text[:end], []byte("\n"))
		if held = copy(block, text[end:]); held == len(block) {
			block = slices.Concat(block, block)
		}
	}
	return matches
}

func render(matches []Match) string {
	if len(matches) == 0 {
		return "No lines match."
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Matching lines: %d", len(matches))
	if len(matches) >= maxMatches {
		text.WriteString(" or more")
	}
	for i, m := range matches[:min(len(matches), shownMatches)] {
		if i == 0 || m.Path != matches[i-1].Path {
			text.WriteString("\n\n" + m.Path)
		}
		fmt.Fprintf(&text, "\nLine %d: %s", m.Line, m.Text)
	}
	return text.String() + overflow(shownMatches, len(matches))
}

package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/sessionlog"
)

const (
	maxReadLines = 2000
	maxReadBytes = 51_200
	maxLineChars = 2000
)

// Tools returns read, write and edit.
func (w *Workspace) Tools() []*tool.Tool {
	return []*tool.Tool{
		tool.New(tool.Tool{
			Name: "read", Parallel: true, ReadOnly: true,
			Returns: "{path: string; offset: number; lines: {number: number; text: string}[]; totalLines: number}",
			Description: fmt.Sprintf("Read a text file, as numbered lines: at most %d lines or %d KB a call.",
				maxReadLines, maxReadBytes/1024),
		}, w.read),
		tool.New(tool.Tool{
			Name:        "write",
			Description: "Create a file, with its folders, or replace one of which you have read every line.",
		}, w.write),
		tool.New(tool.Tool{Name: "edit", Description: "Replace exact text in a file that you have read."}, w.edit),
	}
}

type readArgs struct {
	Path   string `json:"file_path"`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line, counting from 1"`
	Limit  int    `json:"limit,omitempty"`
}

func (a readArgs) Subject() tool.Subject { return tool.Subject{Like: "read", Path: a.Path} }

type numberedLine struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// page is the part of a file that one call shows.
type page struct {
	Path   string         `json:"path"`
	Offset int            `json:"offset"`
	Lines  []numberedLine `json:"lines"`
	Total  int            `json:"totalLines"`
}

func (w *Workspace) read(ctx context.Context, call *tool.Call, args readArgs) (tool.Result, error) {
	if args.Offset < 0 || args.Limit < 0 {
		return tool.Result{}, sessionlog.Fail(tool.InvalidArgs, "offset and limit must be positive")
	}
	limit := min(cmp.Or(args.Limit, maxReadLines), maxReadLines)
	return w.show(ctx, call, args.Path, max(args.Offset, 1), limit, maxReadBytes, func(p page) string {
		var text strings.Builder
		fmt.Fprintf(&text, "<path>%s</path>\n<type>file</type>\n<content>\n", p.Path)
		for _, line := range p.Lines {
			fmt.Fprintf(&text, "%d: %s\n", line.Number, line.Text)
		}
		fmt.Fprintf(&text, "\n%s\n</content>", p.footer())
		return text.String()
	})
}

func (p page) footer() string {
	if next := p.Offset + len(p.Lines); next <= p.Total {
		return fmt.Sprintf("(Lines %s of %d. The next is line %d.)", span{p.Offset, next - 1}, p.Total, next)
	}
	return fmt.Sprintf("(The file ends here, at line %d.)", p.Total)
}

// show reads up to limit lines from offset on, and about room bytes at most. It records as observed only the lines that
// it shows uncut.
func (w *Workspace) show(
	ctx context.Context, call *tool.Call, path string, offset, limit, room int, render func(page) string,
) (tool.Result, error) {
	file, err := w.Service.Read(ctx, path)
	if errors.Is(err, guard.NotFound) && file.Target.Key != "" {
		absent := observation{CallID: call.ID, By: ByReading, Key: file.Target.Key, Whole: true}
		return tool.Result{Notes: []sessionlog.Draft{absent.note()}}, w.failure(err)
	} else if errors.Is(err, guard.NotText) {
		w.notText.Store(file.Target.Key, err)
	}
	if err != nil {
		return tool.Result{}, w.failure(err)
	}

	p := page{Path: file.Target.Display, Offset: offset, Lines: []numberedLine{}}
	seen := observation{CallID: call.ID, By: ByReading, Key: file.Target.Key, Mark: file.Mark}
	for line := range strings.Lines(file.Text) {
		p.Total++
		if p.Total < offset || len(p.Lines) == limit {
			continue
		}
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		shown := line
		// A line that is asked for alone may fill the page; there is no other way to see it.
		if limit == 1 && p.Total == offset {
			shown = clip(line, room/4)
		} else if len(line) > maxLineChars {
			shown = clip(line, maxLineChars)
		}
		room -= len(shown) + 1
		if room < 0 && len(p.Lines) > 0 {
			limit = len(p.Lines)
			continue
		}
		p.Lines = append(p.Lines, numberedLine{p.Total, shown})
		if shown == line {
			seen.Lines = append(seen.Lines, span{p.Total, p.Total})
		}
	}
	if offset > max(p.Total, 1) {
		return tool.Result{}, sessionlog.Fail(string(guard.NotFound), "%s ends at line %d", w.display(p.Path), p.Total)
	}
	seen.Lines, seen.Total = merged(seen.Lines), p.Total
	seen.Whole = p.Total == 0
	return tool.Result{Text: render(p), Value: p, Notes: []sessionlog.Draft{seen.note()}}, nil
}

func clip(line string, chars int) string {
	if short := fmt.Sprintf("%.*s", chars, line); len(short) < len(line) {
		return fmt.Sprintf("%s [cut; the line has %d bytes]", short, len(line))
	}
	return line
}

package files

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dshfs/dshfs/agent/tool"
	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

const maxViewBytes = 16_000

type editorArgs struct {
	Command  string  `json:"command"`
	Path     string  `json:"path"`
	FileText *string `json:"file_text,omitempty" jsonschema:"For create"`
	Old      string  `json:"old_str,omitempty" jsonschema:"For str_replace: text that occurs once"`
	New      string  `json:"new_str,omitempty" jsonschema:"For str_replace and insert"`
	After    *int    `json:"insert_line,omitempty" jsonschema:"For insert: the line to insert after, or 0"`
	Range    []int   `json:"view_range,omitempty" jsonschema:"For view: the first and last line; -1 is the end"`
}

func (a editorArgs) Subject() tool.Subject {
	like := map[string]string{"view": "read", "create": "write", "str_replace": "edit", "insert": "edit"}
	return tool.Subject{Like: like[a.Command], Path: a.Path}
}

// Editor returns str_replace_editor: read, write and edit as one tool, in the form that some models know best.
func (w *Workspace) Editor() *tool.Tool {
	return tool.New(tool.Tool{
		Name:        "str_replace_editor",
		Description: "View a file or folder, create a new file, or change one that you have viewed.",
		Refine: func(s *jsonschema.Schema) {
			s.Properties["command"].Enum = []any{"view", "create", "str_replace", "insert"}
		},
	}, w.editor)
}

func (w *Workspace) editor(ctx context.Context, call *tool.Call, args editorArgs) (tool.Result, error) {
	switch {
	case args.Command == "view":
		return w.view(ctx, call, args)
	case args.Command == "str_replace":
		return w.edit(ctx, call, editArgs{Path: args.Path, Old: args.Old, New: args.New})
	case args.Command == "insert" && args.After != nil && args.New != "":
		return w.changePart(ctx, call, args.Path, func(key string, intent guard.Intent) (text.Result, error) {
			return w.insert(ctx, key, *args.After, args.New, intent)
		})
	case args.Command == "create" && args.FileText != nil:
		target, err := w.writable(call, args.Path)
		if err != nil {
			return tool.Result{}, err
		}
		result, err := w.replace(ctx, call, target, *args.FileText, guard.Mark{})
		if result.Meta != nil {
			result.Text += "\ncreate never replaces a file: use str_replace."
		}
		return result, err
	}
	return tool.Result{}, sessionlog.Fail(tool.InvalidArgs,
		"create needs file_text, and insert needs insert_line and new_str")
}

func (w *Workspace) insert(
	ctx context.Context, key string, after int, added string, intent guard.Intent,
) (text.Result, error) {
	// If someone has shortened the file, the model should be shown that, and not be told that its line number is wrong.
	if report, _ := w.Service.Changes(key, intent.Expect); report != nil {
		return text.Result{}, w.staleError(key, intent.Expect, report)
	}
	file, err := w.Service.Read(ctx, key)
	if err != nil {
		return text.Result{}, err
	}
	total, at := 0, 0
	for line := range strings.Lines(file.Text) {
		total++
		if total <= after {
			at += len(line)
		}
	}
	if after < 0 || after > total {
		return text.Result{}, sessionlog.Fail(tool.InvalidArgs, "insert_line must be from 0 to %d", total)
	}
	head, tail := file.Text[:at], file.Text[at:]
	added = strings.TrimSuffix(added, "\n")
	if head == "" || strings.HasSuffix(head, "\n") {
		added += "\n"
	} else {
		added = "\n" + added // the file had no final newline, and gets none
	}
	content := plain.RestoreBOM(head, file.HasBOM) + withEndingsOf(file.Text, added) + tail
	return w.Service.Write(ctx, key, content, intent)
}

func (w *Workspace) view(ctx context.Context, call *tool.Call, args editorArgs) (tool.Result, error) {
	var listing strings.Builder
	if err := w.list(&listing, args.Path, 2); err == nil {
		return tool.Result{Text: clip(listing.String(), maxViewBytes)}, nil
	} else if !errors.Is(err, guard.NotDirectory) && !errors.Is(err, guard.NotFound) {
		return tool.Result{}, w.failure(err)
	}
	first, limit := 1, maxReadLines
	if r := args.Range; len(r) > 0 {
		if len(r) != 2 || r[0] < 1 || r[1] < r[0] && r[1] != -1 {
			return tool.Result{}, sessionlog.Fail(tool.InvalidArgs,
				"view_range must be [first, last], counting from 1")
		}
		first = r[0]
		if r[1] != -1 {
			limit = min(limit, r[1]-r[0]+1)
		}
	}
	return w.show(ctx, call, args.Path, first, limit, maxViewBytes, func(p page) string {
		var text strings.Builder
		for _, line := range p.Lines {
			fmt.Fprintf(&text, "%6d  %s\n", line.Number, line.Text)
		}
		return text.String() + p.footer()
	})
}

func (w *Workspace) list(out *strings.Builder, dir string, depth int) error {
	entries, err := w.Service.List(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, ".") || entry.Name == "node_modules" || entry.Name == "__pycache__" {
			continue
		}
		path, kind := filepath.Join(dir, entry.Name), "?"
		if entry.Stat.Mode.IsDir() {
			kind = "d"
		} else if entry.Stat.Exists() && entry.Stat.Mode.IsRegular() {
			kind = "f"
		}
		fmt.Fprintf(out, "%s\t%s\n", kind, path)
		if kind == "d" && depth > 1 {
			_ = w.list(out, path, depth-1) // a folder that cannot be read is still listed
		}
	}
	return err
}

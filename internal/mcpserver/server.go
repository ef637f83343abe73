// Package mcpserver is `dshfs mcp`: an MCP server whose tools read, write and edit files through the guard's text
// service, and list who changed what. Start with Serve, which lists the tools.
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dshfs/dshfs/guard"
	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/guard/text"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
	"github.com/dshfs/dshfs/internal/plain"
)

const (
	// maxContent is the most text that one call returns.
	maxContent   = 1 << 20
	defaultLimit = 20
	maxMarks     = 4096
)

type server struct {
	files   *text.Service
	root    string   // nothing outside it is served
	withBOM sync.Map // by file key: whether read left out a byte order mark, which write then puts back

	mu sync.Mutex
	// marks has the full state of each version that a client was given. The client passes back only the version. With
	// the hash from here, a file that was merely touched since does not count as changed.
	marks map[identity.Version]guard.Mark
}

// Serve answers on stdio, for the working directory, until the client hangs up.
// The author of each change is the agent that started this process.
func Serve(ctx context.Context, version string) error {
	files, err := text.Open(".", "")
	if err != nil {
		return err
	}
	defer files.Close()
	here, err := files.Resolve(".")
	if err != nil {
		return err
	}
	s := &server{files: files, root: rootOf(here.Key), marks: map[identity.Version]guard.Mark{}}
	host := mcp.NewServer(&mcp.Implementation{Name: "dshfs", Version: version}, &mcp.ServerOptions{
		Instructions: "Others edit these files too. Pass the version from read to write and edit; " +
			"a stale one is refused, with their change.",
	})
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	mcp.AddTool(host, &mcp.Tool{
		Name: "read", Description: "Read a text file, with its version.", Annotations: readOnly,
	}, s.read)
	mcp.AddTool(host, &mcp.Tool{
		Name: "write", Description: "Replace a file that still has this version, or create one.",
	}, s.write)
	mcp.AddTool(host, &mcp.Tool{
		Name: "edit", Description: "Replace literal text in a file that still has this version.",
	}, s.edit)
	mcp.AddTool(host, &mcp.Tool{
		Name: "changes", Description: "List who changed what, newest first.", Annotations: readOnly,
	}, s.changes)
	return host.Run(ctx, &mcp.StdioTransport{})
}

// rootOf returns the root of the workspace that holds path, or path itself if it is in none.
func rootOf(path string) string {
	if place, _ := workspace.Locate(path); !place.Loose {
		return place.Root
	}
	return path
}

// resolve returns a path's key, and refuses a path outside the project. An agent runs its MCP servers outside its own
// sandbox, so this server would otherwise be a way out of that.
func (s *server) resolve(path string) (key string, _ error) {
	target, err := s.files.Resolve(path)
	if _, inside := identity.Within(s.root, rootOf(target.Key)); err == nil && !inside {
		err = fmt.Errorf("%s is outside %s, which this server keeps to", identity.Quote(path), identity.Quote(s.root))
	}
	return target.Key, err
}

// versionFor returns the version to give to the client, and remembers the state that it stands for.
func (s *server) versionFor(mark guard.Mark) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.marks) == maxMarks {
		clear(s.marks)
	}
	s.marks[mark.Version] = mark
	return mark.Version.String()
}

func (s *server) intent(version string) (guard.Intent, error) {
	if version == "" {
		return guard.CreateIfAbsent(), nil
	}
	parsed, err := identity.ParseVersion(version)
	s.mu.Lock()
	defer s.mu.Unlock()
	return guard.ReplaceIfUnchanged(cmp.Or(s.marks[parsed], guard.Mark{Version: parsed})), err
}

type readInput struct {
	Path string `json:"path" jsonschema:"absolute, or relative to the server's working directory"`
}

type readOutput struct {
	Version string `json:"version"`
	Content string `json:"content"`
}

func (s *server) read(
	ctx context.Context, _ *mcp.CallToolRequest, in readInput,
) (*mcp.CallToolResult, readOutput, error) {
	if _, err := s.resolve(in.Path); err != nil {
		return nil, readOutput{}, err
	}
	if stat, _ := s.files.Stat(in.Path); stat.Size > maxContent {
		return nil, readOutput{}, &guard.Error{
			Code: guard.TooLarge, Path: in.Path, Message: "over 1 MiB: read it in parts with another tool",
		}
	}
	file, err := s.files.Read(ctx, in.Path)
	if err != nil {
		return nil, readOutput{}, err
	}
	s.withBOM.Store(file.Target.Key, file.HasBOM)
	return nil, readOutput{s.versionFor(file.Mark), file.Text}, nil
}

type writeInput struct {
	readInput
	Content string `json:"content"`
	Version string `json:"version,omitempty" jsonschema:"from read, write or edit; leave it out to create a new file"`
}

type writeOutput struct {
	Version string `json:"version"`
}

func (s *server) write(
	ctx context.Context, _ *mcp.CallToolRequest, in writeInput,
) (*mcp.CallToolResult, writeOutput, error) {
	return s.change(in.Path, in.Version, func(key string, intent guard.Intent) (text.Result, error) {
		hidden, _ := s.withBOM.Load(key)
		return s.files.Write(ctx, in.Path, plain.RestoreBOM(in.Content, hidden == true && in.Version != ""), intent)
	})
}

type editInput struct {
	readInput
	Version string `json:"version" jsonschema:"from read, write or edit"`
	Old     string `json:"old_string"`
	New     string `json:"new_string"`
	All     bool   `json:"replace_all,omitempty" jsonschema:"without it, old_string must occur exactly once"`
}

func (s *server) edit(
	ctx context.Context, _ *mcp.CallToolRequest, in editInput,
) (*mcp.CallToolResult, writeOutput, error) {
	return s.change(in.Path, in.Version, func(_ string, intent guard.Intent) (text.Result, error) {
		return s.files.Edit(ctx, in.Path, text.Edit{Old: in.Old, New: in.New, All: in.All}, intent)
	})
}

// isStateDir reports whether name is git's or dshfs's own folder. A write there could plant a git hook, or forge
// history.
func isStateDir(name string) bool {
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, history.Dir)
}

// change is what write and edit share: it checks the path, runs do, and turns a refusal into a message for the model.
func (s *server) change(
	path, version string, do func(key string, intent guard.Intent) (text.Result, error),
) (*mcp.CallToolResult, writeOutput, error) {
	key, err := s.resolve(path)
	if err != nil {
		return nil, writeOutput{}, err
	}
	if rel, _ := identity.Within(rootOf(key), key); slices.ContainsFunc(strings.Split(rel, "/"), isStateDir) {
		err := fmt.Errorf("%s belongs to git or dshfs, so this server does not change it", identity.Quote(path))
		return nil, writeOutput{}, err
	}
	intent, err := s.intent(version)
	if err != nil {
		return nil, writeOutput{}, err
	}
	result, err := do(key, intent)
	if refused, ok := errors.AsType[*guard.Error](err); ok && refused.Refusal != nil {
		err = errors.New(refused.Refusal.Brief(path))
	}
	if err != nil {
		return nil, writeOutput{}, err
	}
	return nil, writeOutput{s.versionFor(result.Mark)}, nil
}

type changesInput struct {
	Path  string `json:"path,omitempty" jsonschema:"a file or folder; the working directory if left out"`
	By    string `json:"by,omitempty" jsonschema:"only this actor's changes"`
	Limit int    `json:"limit,omitempty" jsonschema:"20 if left out"`
	Diffs bool   `json:"diffs,omitempty"`
}

func (s *server) changes(
	_ context.Context, _ *mcp.CallToolRequest, in changesInput,
) (*mcp.CallToolResult, any, error) {
	query := report.LogQuery{
		Path: cmp.Or(in.Path, "."), Actor: identity.Actor(in.By),
		Limit: cmp.Or(max(in.Limit, 0), defaultLimit), Diffs: in.Diffs,
	}
	if _, err := s.resolve(query.Path); err != nil {
		return nil, nil, err
	}
	entries, err := s.files.Log(query)
	if err != nil {
		return nil, nil, err
	}
	var out strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&out, "%s %s: %s %s\n", e.Time.Format(time.RFC3339), e.Author, e.Op, identity.Quote(e.Path))
		if out.Len()+len(e.Diff) > maxContent {
			out.WriteString("[cut here, at 1 MiB]\n")
			break
		}
		out.WriteString(e.Diff)
	}
	listing := &mcp.TextContent{Text: cmp.Or(out.String(), "No changes in history.")}
	return &mcp.CallToolResult{Content: []mcp.Content{listing}}, nil, nil
}

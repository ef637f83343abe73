package viewmodel

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sahilm/fuzzy"

	"github.com/dshfs/dshfs/agent/app"
	"github.com/dshfs/dshfs/internal/agent/core/inspect"
	"github.com/dshfs/dshfs/internal/agent/tools/search"
	"github.com/dshfs/dshfs/internal/plain"
	"github.com/dshfs/dshfs/sessionlog"
)

// Catalog lists the sessions of one directory. It reads a log again only when that has changed.
type Catalog struct {
	Store sessionlog.Store
	Dir   string
	// Subagents is set to list the sessions of subagents too.
	Subagents bool

	mu    sync.Mutex
	known map[string]Listed // by path
}

// Listed is a session in a list.
type Listed struct {
	ID       string    `json:"id"`
	Title    string    `json:"title"`
	Status   string    `json:"status"`
	Modified time.Time `json:"modified"`
	Origin   string    `json:"origin,omitzero"` // "fork" or "subagent"
	// Detail tells a fork from the session whose title it shares: its own first message, or else its id.
	Detail string          `json:"detail,omitzero"`
	Info   sessionlog.Info `json:"-"`

	said string // what the user and the model have said, calls included, in lower case
}

// Matches reports whether every word of the query was said in the session.
func (l Listed) Matches(query string) bool {
	words := strings.Fields(strings.ToLower(query))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(l.said, word) })
}

// Search returns the latest sessions that match the query.
func (c *Catalog) Search(query string, limit int) ([]Listed, error) {
	infos, err := c.Store.List(c.Dir)
	found := []Listed{}
	for _, info := range infos {
		if len(found) == limit {
			break
		} else if info.Origin != "" && !c.Subagents {
			continue
		}
		if l := c.describe(info); l.Matches(query) {
			found = append(found, l)
		}
	}
	return found, err
}

func (c *Catalog) describe(info sessionlog.Info) Listed {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l, ok := c.known[info.Path]; ok && l.Modified.Equal(info.Modified) {
		return l
	}
	l := Listed{
		ID: info.ID, Title: "Untitled", Status: "unreadable", Modified: info.Modified, Origin: info.Origin, Info: info,
	}
	if l.Origin == "" && info.ParentSession != "" {
		l.Origin = "fork"
	}
	said := []string{info.ID}
	if snap, err := sessionlog.Load(info.Path); err == nil {
		l.Title, l.Status = cmp.Or(snap.Title, l.Title), inspect.Status(snap.View)
		said = append(said, l.Title)
		said = append(said, searchableText(snap.Events)...)
		if l.Origin == "fork" {
			l.Detail = cmp.Or(firstPrompt(snap.Header.Own(snap.Events)), app.ShortID(info.ID))
		}
	}
	l.said = strings.ToLower(strings.Join(said, "\n"))
	if c.known == nil {
		c.known = map[string]Listed{}
	}
	c.known[info.Path] = l
	return l
}

// searchableText returns what was said in a session. It reads the events and not the model's history, which lacks what
// has been compacted.
func searchableText(events []sessionlog.Event) (said []string) {
	for m := range sessionlog.Each[sessionlog.Message](events, sessionlog.UserMessage) {
		if m.Source.Kind == sessionlog.FromUser || m.Source.Plugin == app.CommandTopic || m.Source.CompactionID != "" {
			said = append(said, m.Text())
		}
	}
	for reply := range sessionlog.Each[sessionlog.AssistantData](events, sessionlog.AssistantMessage) {
		said = append(said, reply.Message.Text())
		for _, call := range reply.Message.Calls() {
			said = append(said, inspect.CallLine("", call.Arguments))
		}
	}
	return said
}

func firstPrompt(events []sessionlog.Event) string {
	for m := range sessionlog.Each[sessionlog.Message](events, sessionlog.UserMessage) {
		if m.Source.Kind == sessionlog.FromUser {
			return plain.Line(m.Text(), maxPromptShown)
		}
	}
	return ""
}

const (
	maxFiles     = 50_000
	listingLimit = 2 * time.Second
)

// Files lists what git does not ignore under dir, for completion. In a huge tree it gives what it found in time.
func Files(dir string) (paths []string) {
	ctx, cancel := context.WithTimeout(context.Background(), listingLimit)
	defer cancel()
	_ = search.Walk(ctx, dir, func(path string) error {
		paths = append(paths, path)
		if len(paths) == maxFiles {
			return fs.SkipAll
		}
		return nil
	})
	return paths
}

// Complete returns the paths that match what has been typed, best first.
func Complete(paths []string, typed string, limit int) (best []string) {
	if typed == "" {
		return paths[:min(len(paths), limit)]
	}
	matches := fuzzy.Find(typed, paths)
	for _, match := range matches[:min(len(matches), limit)] {
		best = append(best, match.Str)
	}
	return best
}

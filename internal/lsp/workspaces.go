package lsp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// This file follows the workspaces of the open files: who wrote which lines, which of the person's lines were lost, and
// which agents are at work.

const surveyEvery = time.Second

// guarded is a workspace that has opted in.
type guarded struct {
	*workspace.Workspace
	// unsaved has, by path, since when each buffer has had unsaved text. Only watchFiles uses it.
	unsaved map[string]time.Time

	// Only watchWorkspaces uses the rest.

	// reportedUpTo is the last record whose losses the person has been told of. It starts at the highest id, so that
	// losses from before the editor started are not reported.
	reportedUpTo history.ID
	// revision is the workspace's when conflicts was last listed.
	revision  workspace.Revision
	conflicts []conflict
}

func find(file string) (workspace.Place, string) {
	target, err := workspace.Resolve("", file)
	if err != nil {
		return workspace.Place{Loose: true}, ""
	}
	return workspace.Locate(target.Key)
}

func (s *server) locate(file string) location {
	place, path := find(file)
	if !place.OptedIn() {
		return location{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.guards[place] == nil {
		s.guards[place] = &guarded{
			Workspace:    workspace.Open(place, identity.Label{}),
			unsaved:      map[string]time.Time{},
			reportedUpTo: math.MaxUint64,
		}
	}
	return location{s.guards[place], path}
}

// status is one workspace, for an extension to draw.
type status struct {
	Root string `json:"root"`
	// Mode is "mounted", "hooks" or "unguarded".
	Mode      string                   `json:"mode"`
	Agents    []workspace.RunningAgent `json:"agents"`
	Conflicts []conflict               `json:"conflicts"`
}

// conflict is refused content that waits to be resolved.
type conflict struct {
	ID    string         `json:"id"`
	Path  string         `json:"path"`
	Actor identity.Actor `json:"actor"`
}

type statusParams struct {
	Workspaces []status `json:"workspaces"`
}

func (s *server) watchWorkspaces() {
	var shown []status
	for {
		select {
		case <-time.After(surveyEvery):
		case <-s.wakeWorkspaces:
		case <-s.ctx.Done():
			return
		}
		s.mu.Lock()
		roots, wanted := slices.Clone(s.roots), s.options.Status
		s.mu.Unlock()
		now := []status{}
		for _, d := range s.openDocuments() {
			s.mu.Lock()
			at := d.at
			s.mu.Unlock()
			// The workspace is looked up each time. `dshfs init` changes no open file, so polling the file would not
			// notice it.
			if s.locate(d.uri.FsPath()) != at {
				s.mu.Lock()
				d.moved = true
				s.schedule(d)
				s.mu.Unlock()
			} else if at.guard != nil {
				roots = append(roots, at.guard.Root)
				s.updateAuthors(d, at)
			}
		}
		for _, root := range roots {
			place, _ := find(root)
			listed := slices.ContainsFunc(now, func(other status) bool { return other.Root == place.Root })
			if !place.Loose && !listed {
				now = append(now, s.survey(place))
			}
		}
		if wanted && !reflect.DeepEqual(now, shown) {
			shown = now
			s.notify("dshfs/status", statusParams{now})
		}
	}
}

// survey returns a workspace's status, and warns the person of any lines of theirs that were removed since the last.
func (s *server) survey(place workspace.Place) status {
	now := status{Root: place.Root, Mode: "unguarded"}
	g := s.locate(place.Root).guard
	if g == nil {
		return now
	}
	now.Mode = "hooks"
	if place.Mounted() {
		now.Mode = "mounted"
	}
	overview, err := workspace.GetOverview.Do(g.Workspace, g.reportedUpTo)
	if err != nil {
		s.warnOnce(err)
		return now
	}
	for _, loss := range overview.Losses {
		message := fmt.Sprintf("%s has removed uncommitted lines of yours from %s:\n%s\n"+
			"`dshfs log -p` shows the change, and `dshfs restore` takes it back.",
			loss.By, loss.Path, excerpt(loss.Lines))
		s.showMessage(protocol.MessageTypeWarning, sanitize(message))
	}
	if overview.Revision != g.revision {
		waiting, err := workspace.Conflicts.Do(g.Workspace, ".")
		s.warnOnce(err)
		g.conflicts = nil
		for _, c := range waiting {
			g.conflicts = append(g.conflicts, conflict{c.Conflict, c.Path, c.Actor})
		}
	}
	g.reportedUpTo, g.revision = overview.Latest, overview.Revision
	now.Agents, now.Conflicts = overview.Agents, g.conflicts
	return now
}

// updateAuthors works out who wrote which lines of a document, and has the editor redraw them if that has changed. A
// document that has hunks is checked even if the workspace's revision is the same, because a commit removes hunks
// without changing the revision.
func (s *server) updateAuthors(d *document, at location) {
	revision, err := workspace.GetRevision.Do(at.guard.Workspace, workspace.None{})
	s.mu.Lock()
	known := d.authors
	unchanged := d.authorsRevision == revision && d.authors.text == d.base
	s.mu.Unlock()
	if err != nil || unchanged && len(known.hunks) == 0 {
		return
	}
	before, mark, err := at.guard.Read(at.path, maxFile, false)
	blame, blameErr := workspace.Blame.Do(at.guard.Workspace, report.BlameQuery{Path: at.path})
	titles, _ := workspace.Titles.Do(at.guard.Workspace, workspace.None{})
	if after, _ := at.guard.Stat(at.path); err == nil && after.Version != mark.Version {
		return // the file changed during the blame, and watchFiles will ask for another
	}
	now := authors{text: normalized(string(before))}
	if errors.Join(err, blameErr) == nil && isEditable(now.text) {
		now.hunks = hunksOf(blame, titles)
	}
	s.mu.Lock()
	d.authors, d.authorsRevision = now, revision
	w := s.client.Workspace
	s.mu.Unlock()
	if slices.Equal(now.hunks, known.hunks) || w == nil {
		return
	}
	for method, supported := range map[string]bool{
		"workspace/codeLens/refresh":  w.CodeLens != nil && isSet(w.CodeLens.RefreshSupport),
		"workspace/inlayHint/refresh": w.InlayHint != nil && isSet(w.InlayHint.RefreshSupport),
	} {
		if supported {
			go s.conn.Call(s.ctx, method, nil, nil) //nolint:errcheck // at worst the next keystroke redraws them
		}
	}
}

type conflictParams struct {
	Root string `json:"root"`
	ID   string `json:"id"`
}

// conflict returns what a refused writer meant to save.
func (s *server) conflict(ctx context.Context, p *conflictParams) (string, error) {
	jsonrpc2.Async(ctx)
	g := s.locate(p.Root).guard
	if g == nil {
		return "", errors.New("that workspace is not guarded")
	}
	waiting, err := workspace.Conflicts.Do(g.Workspace, ".")
	at := slices.IndexFunc(waiting, func(c report.Conflict) bool { return c.Conflict == p.ID })
	if at < 0 {
		return "", cmp.Or(err, errors.New("that conflict has been resolved"))
	}
	return waiting[at].Refused, nil
}

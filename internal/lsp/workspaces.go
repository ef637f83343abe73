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

// What goes on in the workspaces: authors, lost lines, and who is at work.

const surveyEvery = time.Second

// guarded is a workspace that has opted in.
type guarded struct {
	*workspace.Workspace
	// unsaved belongs to watchFiles.
	unsaved map[string]time.Time
	// These belong to watchWorkspaces. Before the first survey no loss is news, so told starts at the highest id.
	told      history.ID
	pulse     workspace.Pulse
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
		s.guards[place] = &guarded{Workspace: workspace.Open(place, identity.Label{}), unsaved: map[string]time.Time{}, told: math.MaxUint64}
	}
	return location{s.guards[place], path}
}

// status is one workspace, for an extension to draw.
type status struct {
	Root string `json:"root"`
	// Mode is "mounted", "hooks" or "unguarded".
	Mode      string             `json:"mode"`
	Agents    []workspace.Worker `json:"agents"`
	Conflicts []conflict         `json:"conflicts"`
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
		case <-s.restate:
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
			// `dshfs init` changes no file that is open.
			if s.locate(d.uri.FsPath()) != at {
				s.mu.Lock()
				d.moved = true
				s.attend(d)
				s.mu.Unlock()
			} else if at.guard != nil {
				roots = append(roots, at.guard.Root)
				s.credit(d, at)
			}
		}
		for _, root := range roots {
			place, _ := find(root)
			if !place.Loose && !slices.ContainsFunc(now, func(other status) bool { return other.Root == place.Root }) {
				now = append(now, s.survey(place))
			}
		}
		if wanted && !reflect.DeepEqual(now, shown) {
			shown = now
			s.notify("dshfs/status", statusParams{now})
		}
	}
}

func (s *server) survey(place workspace.Place) status {
	now, g := status{Root: place.Root, Mode: "unguarded"}, s.locate(place.Root).guard
	if g == nil {
		return now
	}
	now.Mode = "hooks"
	if place.Mounted() {
		now.Mode = "mounted"
	}
	scene, err := workspace.Survey.Do(g.Workspace, g.told)
	if err != nil {
		s.trouble(err)
		return now
	}
	for _, loss := range scene.Losses {
		s.say(protocol.MessageTypeWarning, inert(fmt.Sprintf("%s has removed uncommitted lines of yours from %s:\n%s\n`dshfs log -p` shows the change, and `dshfs restore` takes it back.",
			loss.By, loss.Path, excerpt(loss.Lines))))
	}
	if scene.Pulse != g.pulse {
		waiting, err := workspace.Conflicts.Do(g.Workspace, ".")
		s.trouble(err)
		g.conflicts = nil
		for _, c := range waiting {
			g.conflicts = append(g.conflicts, conflict{c.Conflict, c.Path, c.Actor})
		}
	}
	g.told, g.pulse = scene.Latest, scene.Pulse
	now.Agents, now.Conflicts = scene.Agents, g.conflicts
	return now
}

// credit works out a document's authors, if there may be news. A commit changes them, and shows in no pulse.
func (s *server) credit(d *document, at location) {
	pulse, err := workspace.TakePulse.Do(at.guard.Workspace, workspace.None{})
	s.mu.Lock()
	known, unchanged := d.authors, d.credited == pulse && d.authors.text == d.base
	s.mu.Unlock()
	if err != nil || unchanged && len(known.hunks) == 0 {
		return
	}
	before, mark, err := at.guard.Read(at.path, maxFile, false)
	blame, blameErr := workspace.Blame.Do(at.guard.Workspace, report.BlameQuery{Path: at.path})
	titles, _ := workspace.Titles.Do(at.guard.Workspace, workspace.None{})
	if after, _ := at.guard.Stat(at.path); err == nil && after.Version != mark.Version {
		return // the blame may be of another text; the change has it made again
	}
	now := authors{text: normalized(string(before))}
	if errors.Join(err, blameErr) == nil && isEditable(now.text) {
		now.hunks = hunksOf(blame, titles)
	}
	s.mu.Lock()
	d.authors, d.credited = now, pulse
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
			go s.conn.Call(s.ctx, method, nil, nil) //nolint:errcheck // at worst they are drawn at the next keystroke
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

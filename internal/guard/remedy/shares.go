package remedy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/guard/report"
	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/workspace"
)

// Shares returns one actor's uncommitted work at or below path.
func (s Service) Shares(path string, actor identity.Actor, use report.Use) (_ []report.Share, err error) {
	if actor, err = s.resolveMe(actor); err != nil {
		return nil, err
	}
	query := report.ShareQuery{Actor: actor, Use: use, Paths: []string{path + "/"}, Folder: path}
	if repo, err := s.Repository(path); err == nil {
		if query.Paths, err = repo.dirtyPaths(path); err != nil {
			return nil, err
		}
		if use == report.ForCommit {
			// A nested checkout's work belongs in a commit of its own repository.
			isNestedCheckout := func(path string) bool { return strings.HasSuffix(path, "/") }
			query.Paths = slices.DeleteFunc(query.Paths, isNestedCheckout)
		}
	}
	return s.SeparateShares(query)
}

// resolveMe turns workspace.Me into the caller's name, and leaves any other name alone.
func (s Service) resolveMe(actor identity.Actor) (identity.Actor, error) {
	if actor != workspace.Me {
		return actor, nil
	}
	return workspace.ResolveActor.Do(s.Workspace, actor)
}

// SeparateShares answers a query for shares. It fails if any of them overlaps another actor's work.
func (s Service) SeparateShares(query report.ShareQuery) ([]report.Share, error) {
	query.Checkouts = s.Checkouts(query.Paths...)
	shares, err := workspace.Shares.Do(s.Workspace, query)
	if err != nil {
		return nil, err
	}
	var problems []string
	for _, share := range shares {
		if share.Problem != "" {
			problems = append(problems, s.Name(share.Path)+": "+share.Problem)
		}
	}
	if len(problems) > 0 {
		return nil, fmt.Errorf("nothing was changed, because %s's lines cannot be separated in %s "+
			"(see `dshfs blame`, or name other paths)",
			query.Actor, strings.Join(problems, "; "))
	}
	return shares, nil
}

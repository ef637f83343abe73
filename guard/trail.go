package guard

import (
	"time"

	"github.com/dshfs/dshfs/internal/guard/authorship"
	"github.com/dshfs/dshfs/internal/guard/history"
	"github.com/dshfs/dshfs/internal/guard/policy"
)

// maxRenames is how many renames a trail follows a file's content through. Folders can be renamed in a circle, so
// there has to be a bound.
const maxRenames = 16

// FileHistory returns path as it is now, with the history that has led to it. It first records any change from outside.
func (g *Guard) FileHistory(path string) (*authorship.Trail, error) {
	return g.followingTrail(path, maxRenames)
}

func (g *Guard) followingTrail(path string, renames int) (*authorship.Trail, error) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	p, err := g.loadPolicyFile(f)
	if renames > 0 {
		p.trail.Follow = func(path string) *authorship.Trail {
			other, _ := g.followingTrail(path, renames-1) // after an error, the trail just has no content
			return other
		}
	}
	return p.trail, err
}

// Changes reports who has changed path since seen, and how. It returns nil if the bytes are the same. If the caller
// still has the content that it saw, it passes that, so that there is a diff even if history lacks it.
func (g *Guard) Changes(path string, seen Mark, content []byte) (*Refusal, error) {
	f := g.lockFile(path)
	defer g.unlockFile(f)
	p, err := g.loadPolicyFile(f)
	if err != nil || p.current.SameBytes(seen) {
		return nil, err
	}
	if content != nil {
		p.trail.Know(string(content))
	}
	v := policy.Describe(p, policy.CopyOf(seen, seen.Version.CtimeNs))
	change := history.Change{
		Path: path, Time: time.Now(), After: p.current.State,
		Code: string(StaleVersion), Reason: string(policy.Changed), Against: v.Against,
	}
	if !p.current.Exists() {
		change.Reason = string(policy.Deleted)
	}
	return g.newRefusal(change, v.Base, p.Text()), nil
}

package gitrepo_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dshfs/dshfs/internal/guard/gitrepo"
	"github.com/dshfs/dshfs/test/support/guardtest"
)

func TestReflogFindsWhatWasCommittedBeforeHeadMoved(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	moment := time.Now()
	r.WriteOutside("f", guardtest.WithA)
	r.Git("commit", "-qam", "next")

	entries := gitrepo.NewReflogs(r.Repos).Around(moment, "f")
	guardtest.Equal(t, slices.ContainsFunc(entries, func(e gitrepo.Entry) bool { return e.Is([]byte(guardtest.Base)) }), true)
	guardtest.Equal(t, r.Repos.Head("f").Is([]byte(guardtest.WithA)), true)
}

func TestNestedCheckoutStaysCommittedWhileItIsRemoved(t *testing.T) {
	r := guardtest.New(t, map[string]string{"f": guardtest.Base})
	r.WriteOutside("clone/g", guardtest.WithA)
	r.Git("-C", "clone", "init", "-q", "--template=")
	r.Git("-C", "clone", "add", "g")
	r.Git("-C", "clone", "commit", "-qm", "start")

	r.Repos.Removing("clone/.git/HEAD")
	r.Repos.Close() // its git has files open, which Windows would not remove
	guardtest.Check(t, os.RemoveAll(filepath.Join(r.Dir, "clone/.git")))
	guardtest.Equal(t, r.Repos.Head("clone/g").Is([]byte(guardtest.WithA)), true)
}

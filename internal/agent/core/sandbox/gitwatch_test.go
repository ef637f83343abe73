//go:build unix

package sandbox

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
)

func repository(t *testing.T) (dir string, watch func() *GitWatch) {
	dir, backups := t.TempDir(), t.TempDir()
	must(t, os.MkdirAll(dir+"/.git/hooks", 0o755), os.WriteFile(dir+"/.git/hooks/pre-push", []byte("mine"), 0o755))
	return dir, func() *GitWatch { return &GitWatch{Dirs: []string{dir}, BackupDir: backups, Warn: func(string) {}} }
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

var confined = Policy{Mode: WorkspaceWrite}

func TestOneSessionDoesNotBringBackWhatAnotherTookBack(t *testing.T) {
	dir, watch := repository(t)
	firstEnded := watch().Begin(confined)
	must(t, os.WriteFile(dir+"/.git/hooks/pre-push", []byte("planted"), 0o755))
	secondEnded := watch().Begin(confined)
	firstEnded()
	secondEnded()
	if got, err := os.ReadFile(dir + "/.git/hooks/pre-push"); string(got) != "mine" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestLinkInPlaceOfTheHooksIsRemovedAndNotFollowed(t *testing.T) {
	dir, watch := repository(t)
	other, ended := t.TempDir(), watch().Begin(confined)
	must(t, os.WriteFile(other+"/pre-push", []byte("other"), 0o755), os.RemoveAll(dir+"/.git/hooks"), os.Symlink(other, dir+"/.git/hooks"))
	ended()
	_, err := os.Lstat(dir + "/.git/hooks")
	if got, _ := os.ReadFile(other + "/pre-push"); string(got) != "other" || err == nil {
		t.Errorf("%q, %v", got, err)
	}
}

func TestSeatbeltClosesHooksAndTheMaskedFile(t *testing.T) {
	dir, _ := repository(t)
	rules, rest := seatbeltRules(t, Policy{Mode: WorkspaceWrite, Roots: []string{dir}, Shown: "/own", mask: Mask{Path: dir + "/.env"}})
	const want = `(deny file-write* (subpath (param "PATH_3")))
(deny file-read* (subpath (param "PATH_4")))
(allow file-read* (subpath (param "PATH_5")))`
	if !strings.Contains(rules, want) || !slices.Contains(rest, "PATH_3="+dir+"/.git/hooks") || !slices.Contains(rest, "PATH_4="+dir+"/.env") {
		t.Errorf("got %s%q", rules, rest)
	}
}

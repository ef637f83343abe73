package publish

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratch returns a root that has a file f, and an empty folder for staging.
func scratch(t *testing.T) (*Root, string) {
	dir := t.TempDir()
	must(t, os.Mkdir(dir+"/staging", 0o700))
	must(t, os.WriteFile(dir+"/f", []byte("old"), 0o750))
	root, err := OpenRoot(dir)
	must(t, err)
	t.Cleanup(func() { root.Close() })
	return root, dir
}

func write(root *Root, target string, create bool) error {
	var p *Pending
	var err error
	if create {
		p, err = Creation(root, target)
	} else {
		p, err = Replacement(root, target, "staging")
	}
	if err != nil {
		return err
	}
	defer p.Discard()
	if err := errors.Join(p.Set([]byte("new content")), p.Sync()); err != nil {
		return err
	}
	if create {
		return p.Create(target)
	}
	return p.Replace(target)
}

// contents lists every file as name=content.
func contents(dir string) string {
	var list []string
	_ = filepath.WalkDir(dir, func(path string, entry os.DirEntry, _ error) error {
		if content, err := os.ReadFile(path); err == nil && entry.Type().IsRegular() {
			list = append(list, path[len(dir)+1:]+"="+string(content))
		}
		return nil
	})
	return strings.Join(list, " ")
}

func TestReplaceKeepsMetadataAndLinks(t *testing.T) {
	root, dir := scratch(t)
	must(t, unix.Setxattr(dir+"/f", "user.note", []byte("kept"), 0))
	before, _ := root.Stat("f")
	must(t, write(root, "f", false))
	after, _ := root.Stat("f")
	value := make([]byte, 4)
	if _, err := unix.Getxattr(dir+"/f", "user.note", value); err != nil || string(value) != "kept" || after.Mode != before.Mode || after.Ino == before.Ino {
		t.Fatalf("got %+v, %q, %v", after, value, err)
	}

	must(t, os.WriteFile(dir+"/f", []byte("old, and much longer"), 0))
	must(t, os.Link(dir+"/f", dir+"/g"))
	must(t, write(root, "f", false))
	if got := contents(dir); got != "f=new content g=new content" {
		t.Fatal(got)
	}
}

func TestCreateFollowsTheUmaskAndReplacesNothing(t *testing.T) {
	root, dir := scratch(t)
	defer syscall.Umask(syscall.Umask(0o027))
	must(t, write(root, "a/b/new", true))
	if stat, _ := root.Stat("a/b/new"); stat.Mode != 0o640 || stat.Links != 1 {
		t.Fatalf("got %+v", stat)
	}
	must(t, os.Symlink("nowhere", dir+"/dangling"))
	for target, want := range map[string]error{"f": ErrExists, "a": ErrNotRegular, "dangling": ErrNotRegular} {
		if err := write(root, target, true); !errors.Is(err, want) {
			t.Errorf("%s: got %v", target, err)
		}
	}
	// The file that was in the way may be gone again by the time we look.
	root.Fault = func(step Step) error { return map[Step]error{StepLink: syscall.EEXIST}[step] }
	if err := write(root, "vanished", true); !errors.Is(err, ErrExists) {
		t.Errorf("got %v", err)
	}
	if got := contents(dir); got != "a/b/new=new content f=old" {
		t.Fatal(got)
	}
}

func TestAFailedStepChangesNothing(t *testing.T) {
	for _, failing := range []Step{StepStage, StepWrite, StepSync, StepLink, StepRename} {
		root, dir := scratch(t)
		root.Fault = func(step Step) error { return map[Step]error{failing: syscall.ENOSPC}[step] }
		for target, create := range map[string]bool{"f": false, "new": true} {
			if failing == StepLink && !create || failing == StepRename && create {
				continue
			}
			if err := write(root, target, create); !errors.Is(err, syscall.ENOSPC) || contents(dir) != "f=old" {
				t.Errorf("%s of %s: %v, leaving %s", failing, target, err, contents(dir))
			}
		}
	}
}

func TestFailedCleanUpDoesNotFailTheWrite(t *testing.T) {
	root, dir := scratch(t)
	root.Fault = func(step Step) error { return map[Step]error{StepCleanUp: syscall.EIO}[step] }
	must(t, write(root, "new", true))
	if got := contents(dir); !strings.Contains(got, " new=new content") {
		t.Fatal(got)
	}
}

func TestRootFollowsNoSymlink(t *testing.T) {
	root, dir := scratch(t)
	_, outside := scratch(t)
	must(t, os.Symlink(outside, dir+"/out"))
	must(t, os.Symlink(outside+"/f", dir+"/link"))
	for _, path := range []string{"out/f", "link", "../" + filepath.Base(outside) + "/f"} {
		if _, err := root.ReadFile(path, 10); err == nil || write(root, path, false) == nil || write(root, path+"/new", true) == nil {
			t.Errorf("%s was reached", path)
		}
	}
	if root.Remove("out/f") == nil || contents(outside) != "f=old" {
		t.Fatal(contents(outside))
	}
}

func TestAdvanceSeparatesVersionsWithinOneTick(t *testing.T) {
	root, _ := scratch(t)
	now, _ := root.Stat("f")
	if got := Advance(root, "f", now, now.Version); got.MtimeNs != now.MtimeNs+1 {
		t.Fatalf("got %v after %v", got.Version, now.Version)
	}
	must(t, root.SetMtime("f", 1e9))
	byHand, _ := root.Stat("f")
	if got := Advance(root, "f", byHand, byHand.Version); got != byHand {
		t.Fatalf("a time that was set by hand moved to %v", got.Version)
	}
}

package publish

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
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
			list = append(list, filepath.ToSlash(path[len(dir)+1:])+"="+string(content))
		}
		return nil
	})
	return strings.Join(list, " ")
}

func TestReplaceGivesANewFileUnlessItHasOtherNames(t *testing.T) {
	root, dir := scratch(t)
	before, _ := root.Stat("f")
	must(t, write(root, "f", false))
	if after, _ := root.Stat("f"); after.Mode != before.Mode || after.Ino == before.Ino || after.Dev != before.Dev || contents(dir) != "f=new content" {
		t.Fatalf("got %+v after %+v, and %s", after, before, contents(dir))
	}

	must(t, os.WriteFile(dir+"/f", []byte("old, and much longer"), 0o600))
	must(t, os.Link(dir+"/f", dir+"/g"))
	must(t, write(root, "f", false))
	f, _ := root.Stat("f")
	if g, _ := root.Stat("g"); f != g || f.Links != 2 || contents(dir) != "f=new content g=new content" {
		t.Fatalf("got %+v and %+v, and %s", f, g, contents(dir))
	}
}

func TestReplaceOfAFileThatHasVanished(t *testing.T) {
	root, dir := scratch(t)
	p, err := Replacement(root, "f", "staging")
	must(t, err)
	defer p.Discard()
	must(t, errors.Join(p.Set([]byte("new")), root.Remove("f")))
	if err := p.Replace("f"); err != nil || contents(dir) != "f=new" {
		t.Fatalf("got %v, and %s", err, contents(dir))
	}
}

func TestReplaceOfAFileThatAReaderHolds(t *testing.T) {
	root, dir := scratch(t)
	reader, err := os.Open(dir + "/f") // on Windows, this forbids moving it
	must(t, err)
	defer reader.Close()
	must(t, write(root, "f", false))
	if got, err := os.ReadFile(dir + "/f"); string(got) != "new content" || contents(dir+"/staging") != "" {
		t.Fatalf("got %v, and %s", err, contents(dir))
	}
}

func TestCreateReplacesNothing(t *testing.T) {
	root, dir := scratch(t)
	must(t, write(root, "a/b/new", true))
	if stat, _ := root.Stat("a/b/new"); stat.Links != 1 {
		t.Fatalf("got %+v", stat)
	}
	for target, want := range map[string]error{"f": ErrExists, "a": ErrNotRegular} {
		if err := write(root, target, true); !errors.Is(err, want) {
			t.Errorf("%s: got %v", target, err)
		}
	}
	// The file that was in the way may be gone again by the time we look.
	root.fault = func(name step) error { return map[step]error{stepLink: syscall.EEXIST}[name] }
	if err := write(root, "vanished", true); !errors.Is(err, ErrExists) {
		t.Errorf("got %v", err)
	}
	if got := contents(dir); got != "a/b/new=new content f=old" {
		t.Fatal(got)
	}
}

func TestNothingIsBelowAFileOrAboveTheRoot(t *testing.T) {
	root, dir := scratch(t)
	for _, path := range []string{"f/g", "f/g/h"} {
		if stat, err := root.Stat(path); stat.Exists() || err != nil {
			t.Errorf("%s: got %+v, %v", path, stat, err)
		}
		if err := write(root, path, true); !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	staging, err := root.Sub("staging")
	must(t, err)
	defer staging.Close()
	if _, err := staging.ReadFile("../f", 10); err == nil || write(staging, "../new", true) == nil || staging.Remove("../f") == nil {
		t.Error("the folder above was reached")
	}
	if got := contents(dir); got != "f=old" {
		t.Fatal(got)
	}
}

func TestLongPaths(t *testing.T) {
	root, _ := scratch(t)
	path := strings.Repeat(strings.Repeat("d", 99)+"/", 4) + "f"
	must(t, write(root, path, true))
	must(t, write(root, path, false))
	if got, err := root.ReadFile(path, 99); string(got) != "new content" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestAFailedStepChangesNothing(t *testing.T) {
	for _, failing := range []step{stepStage, stepWrite, stepSync, stepLink, stepRename} {
		root, dir := scratch(t)
		root.fault = func(name step) error { return map[step]error{failing: syscall.ENOSPC}[name] }
		for target, create := range map[string]bool{"f": false, "new": true} {
			if failing == stepLink && !create || failing == stepRename && create {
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
	root.fault = func(name step) error { return map[step]error{stepCleanUp: syscall.EIO}[name] }
	must(t, write(root, "new", true))
	if got := contents(dir); !strings.Contains(got, "new=new content") {
		t.Fatal(got)
	}
}

func TestNewFileLeavesNothingUntilItIsPublished(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has files without a name")
	}
	root, dir := scratch(t)
	pending, err := Creation(root, "new")
	must(t, err)
	defer pending.Discard()
	if got := contents(dir); got != "f=old" {
		t.Fatal(got)
	}
}

func TestVersionsDifferWithinOneTick(t *testing.T) {
	root, _ := scratch(t)
	now, _ := root.Stat("f")
	if got := EnsureNewVersion(root, "f", now, now.Version); got.MtimeNs != now.MtimeNs+timeResolution {
		t.Fatalf("got %v after %v", got.Version, now.Version)
	}
	must(t, root.SetMtime("f", 1e9))
	setByWriter, _ := root.Stat("f")
	if got := EnsureNewVersion(root, "f", setByWriter, setByWriter.Version); got != setByWriter {
		t.Fatalf("a time that was set by the writer moved to %v", got.Version)
	}
}

//go:build unix

package publish

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReplaceKeepsExtendedAttributes(t *testing.T) {
	root, dir := scratch(t)
	attributes := map[string]string{"user.note": "kept", "user.empty": ""}
	for name, value := range attributes {
		must(t, unix.Setxattr(dir+"/f", name, []byte(value), 0))
	}
	before, _ := root.Stat("f")
	must(t, write(root, "f", false))
	after, _ := root.Stat("f")
	for name, want := range attributes {
		value := make([]byte, 9)
		if n, err := unix.Getxattr(dir+"/f", name, value); err != nil || string(value[:n]) != want || after.Ino == before.Ino {
			t.Errorf("%s: got %+v, %q, %v", name, after, value, err)
		}
	}
}

func TestCreateFollowsTheUmaskAndNoSymlink(t *testing.T) {
	root, dir := scratch(t)
	defer syscall.Umask(syscall.Umask(0o027))
	must(t, write(root, "new", true))
	if stat, _ := root.Stat("new"); stat.Mode != 0o640 {
		t.Fatalf("got %+v", stat)
	}
	must(t, os.Symlink("nowhere", dir+"/dangling"))
	if err := write(root, "dangling", true); !errors.Is(err, ErrNotRegular) || contents(dir) != "f=old new=new content" {
		t.Fatalf("got %v, and %s", err, contents(dir))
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

package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dshfs/dshfs/identity"
	"github.com/dshfs/dshfs/internal/guard/config"
)

const secret = "hunter2"

func setHome(t *testing.T, dir string) {
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
}

// filesWithSecret lists the files that have the secret unencrypted. Compression cannot hide it, because zstd stores
// so short a text as it is.
func filesWithSecret(t *testing.T, dir string) (names []string) {
	must(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(secret)) {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// readable lists the places from which the store still returns the secret.
func readable(s *Store) (found []string) {
	note := func(where string, data []byte) {
		if bytes.Contains(data, []byte(secret)) {
			found = append(found, where)
		}
	}
	for c := range s.All("") {
		var content bytes.Buffer
		_ = s.WriteTo(&content, c.Before)
		note("content of "+c.Path, content.Bytes())
		note("lines of "+c.Path, fmt.Append(nil, c.Losses))
		if c.Conflict != "" {
			conflict, _ := s.FindConflict(c.Conflict)
			note("conflict of "+c.Path, conflict.Content)
		}
	}
	return found
}

// withSecrets puts the secret in each place that can hold content, and returns how many those are.
func withSecrets(t *testing.T, s *Store) int {
	record(t, s, "other", []byte("harmless"))
	record(t, s, ".env", []byte(secret))
	record(t, s, ".env~", []byte(secret))
	must(t, s.Append(Change{Op: Write, Path: ".env", Losses: []Loss{{Actor: "A", Count: 1, Lines: []string{"-" + secret}}}}))
	for _, discard := range []bool{true, false} {
		refusal := Change{Op: Refuse, Path: ".env"}
		must(t, s.KeepConflict(&refusal, []byte("refused "+secret), nil, true))
		must(t, s.Append(refusal))
		if discard {
			must(t, s.DropConflict(refusal.Conflict))
		}
	}
	_, err := moveIn(t, s, ".env", []byte("moved "+secret))
	must(t, err)
	return 6
}

func TestCopyOfTheStateHoldsNoSecret(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	setHome(t, home)
	s := open(t, dir, config.Default().History)
	places := withSecrets(t, s)
	s.Close()
	if names := filesWithSecret(t, dir); names != nil {
		t.Fatal(names)
	}

	setHome(t, t.TempDir())
	elsewhere := open(t, dir, config.Default().History)
	if usage, _ := elsewhere.Usage(); readable(elsewhere) != nil || !usage.Locked {
		t.Fatalf("got %q, %+v", readable(elsewhere), usage)
	}
	if !has(elsewhere, record(t, elsewhere, "f", []byte("new"))) {
		t.Fatal("nothing is kept without the old key")
	}

	setHome(t, home)
	if found := readable(open(t, dir, config.Default().History)); len(found) != places {
		t.Fatal(found)
	}
}

func TestKeyMadeWithoutAHomeIsEncryptedLater(t *testing.T) {
	dir := t.TempDir()
	for i, home := range []string{"", t.TempDir()} {
		setHome(t, home)
		s := open(t, dir, config.Default().History)
		record(t, s, "f", fmt.Append(nil, i))
		if usage, _ := s.Usage(); usage.Exposed != (home == "") || contents(s, "f")[i] != "0" {
			t.Fatalf("got %+v, %q", usage, contents(s, "f"))
		}
	}
}

func TestForget(t *testing.T) {
	dir := t.TempDir()
	s, other := open(t, dir, config.Default().History), open(t, dir, config.Default().History)
	places := withSecrets(t, s)
	unnamed := Sum([]byte("merged " + secret))
	must(t, s.Put(unnamed, []byte("merged "+secret)))
	if found := readable(other); len(found) != places {
		t.Fatal(found)
	}
	last, _ := First(s.All(""))

	forgotten, err := s.Forget(".env", nil)
	if err != nil || !slices.Equal(forgotten.Paths, []string{".env", ".env~"}) || forgotten.Conflicts != 1 {
		t.Fatalf("got %+v, %v", forgotten, err)
	}
	for _, s := range []*Store{s, other} {
		if found := readable(s); found != nil || has(s, Sum([]byte(secret))) || has(s, unnamed) {
			t.Errorf("still there: %q", found)
		}
		if again, _ := First(s.All("")); again.ID != last.ID || !slices.Equal(contents(s, "other"), []string{"harmless"}) {
			t.Error("more than the content has changed")
		}
	}
}

// writeFirstFormat leaves a state as a daemon of format 1 did when it was killed, and returns how many places have the secret.
func writeFirstFormat(t *testing.T, dir string) int {
	files := map[string][]byte{"format": []byte("1\n")}
	add := func(name string, data ...[]byte) { files[name] = append(files[name], slices.Concat(data...)...) }
	line := func(c Change) []byte {
		data, err := encode(nil, c)
		must(t, err)
		return data
	}
	for n := range uint32(3) {
		content := fmt.Append(nil, secret, n)
		hash, frame := Sum(content), encoder().EncodeAll(content, nil)
		add(numberedFile(n+1, journalKind), line(Change{
			Op: Write, Path: "f", Time: time.Now(), Losses: []Loss{{Actor: "A", Count: 1, Lines: []string{secret}}},
			Before: State{Version: identity.Version{Ino: 1, Size: int64(len(content))}, Hash: hash},
		}))
		if n == 2 {
			add(plainSpoolFile, hash[:], binary.LittleEndian.AppendUint32(nil, uint32(len(content))), content)
			continue
		}
		add(numberedFile(n+1, plainPackKind), frame)
		add(numberedFile(n+1, plainTableKind), hash[:], make([]byte, 8), binary.LittleEndian.AppendUint32(nil, uint32(len(frame))))
	}
	refusal := line(Change{Op: Refuse, Path: "f", Time: time.Now(), Conflict: "0a1b2c3d"})
	add(numberedFile(3, journalKind), refusal)
	add("conflicts/0a1b2c3d", refusal, encoder().EncodeAll([]byte("0\n"+secret), nil))
	for name, data := range files {
		name = filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, data, 0o600)))
	}
	return 7
}

func TestMigrationEncryptsAllOfFormat1(t *testing.T) {
	dir := t.TempDir()
	places := writeFirstFormat(t, dir)
	if len(filesWithSecret(t, dir)) != places {
		t.Fatal(filesWithSecret(t, dir))
	}
	if found := readable(open(t, dir, config.Default().History)); len(found) != places || filesWithSecret(t, dir) != nil {
		t.Fatalf("got %q, and in the clear %q", found, filesWithSecret(t, dir))
	}
}
